//! The service binary against the real kernel, through its socket.

mod hostile;
mod sandboxes;
mod support;
