//! The service binary against the real kernel, through its socket.

mod hostile;
mod jobs;
mod sandboxes;
mod support;
