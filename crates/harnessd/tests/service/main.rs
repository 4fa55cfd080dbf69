//! The service binary against the real kernel, through its socket.

mod hostile;
mod jobs;
mod nested;
mod sandboxes;
mod support;
