use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// A git repository on the branch `main`.
pub struct Repository(TempDir);

impl Repository {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let repository = Self(TempDir::new().unwrap());
        repository.sh("git init -q -b main");
        repository.write(files);
        repository.commit();
        repository
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, files: &[(&str, &str)]) {
        for (name, text) in files {
            fs::create_dir_all(self.path().join(name).parent().unwrap()).unwrap();
            fs::write(self.path().join(name), text).unwrap();
        }
    }

    pub fn commit(&self) {
        self.sh("git add -A && git -c user.name=test -c user.email=test@example.invalid commit -q -m change");
    }

    pub fn sh(&self, script: &str) -> String {
        stdout(Command::new("sh").args(["-ec", script]).current_dir(self.path()))
    }
}

pub fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
