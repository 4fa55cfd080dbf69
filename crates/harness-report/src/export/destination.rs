//! Where an export goes: a file, or standard output.

use std::fs::File;
use std::io::{self, BufWriter, Error, ErrorKind, Result, Write};
use std::path::{Path, PathBuf};

pub type Sink = BufWriter<Box<dyn Write>>;

pub enum Destination {
    Stdout,
    File(PathBuf, File),
}

impl Destination {
    /// `-` is standard output. A file is opened now, so that a bad path costs no run, and emptied only by `write`.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdout);
        }
        let file = File::options().create(true).append(true).open(path);
        Ok(Self::File(path.to_owned(), file.map_err(|error| cannot_write(path, error))?))
    }

    pub fn write(self, content: impl FnOnce(&mut Sink) -> Result<()>) -> Result<()> {
        let (path, to): (PathBuf, Box<dyn Write>) = match self {
            Self::Stdout => ("to standard output".into(), Box::new(io::stdout().lock())),
            Self::File(path, file) => {
                if file.metadata()?.is_file() {
                    file.set_len(0).map_err(|error| cannot_write(&path, error))?;
                }
                (path, Box::new(file))
            }
        };
        let mut sink = BufWriter::new(to);
        match content(&mut sink).and_then(|()| sink.flush()) {
            // The reader, such as `head`, has had enough.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(|error| cannot_write(&path, error)),
        }
    }
}

fn cannot_write(path: &Path, error: Error) -> Error {
    Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}
