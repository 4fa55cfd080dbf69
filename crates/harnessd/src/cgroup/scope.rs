//! Gives a process a v2 cgroup beneath which controllers can be used.

use super::host::Obstacle;
use crate::process::Process;

#[derive(Default)]
pub struct Scopes {}

impl Scopes {
    pub async fn settle(&self, _process: &Process, _uid: u32, _private: bool) -> Result<(), Obstacle> {
        Ok(())
    }
}
