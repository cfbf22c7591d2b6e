//! Keeps the transport's keys in step with the user's key log.

use std::path::{Path, PathBuf};

use super::error::Error;
use crate::capture::KeyLogFile;
use crate::transport::Context;

const NO_KEYS: &str = "the key log is empty; the program must write it while the capture is made";

/// Where the key log is, and who said so.
#[derive(Clone, Debug)]
pub enum KeyLog {
    /// The user named it, so it must be there and hold keys.
    Named(PathBuf),
    /// The environment names it, perhaps for other programs. It is used if it is there.
    Ambient(PathBuf),
}

pub struct Keys {
    path: PathBuf,
    /// Absent until the file exists.
    file: Option<KeyLogFile>,
    pub warning: Option<String>,
}

impl Keys {
    /// Reads what the log holds now. If it `may_grow`, it need not exist yet.
    pub fn load(log: &KeyLog, may_grow: bool, context: &mut Context) -> Result<Self, Error> {
        let (KeyLog::Named(path) | KeyLog::Ambient(path)) = log;
        let is_named = matches!(log, KeyLog::Named(_));
        let fail = |problem: String| Error::KeyLog { path: path.clone(), problem };
        let mut keys = Self { path: path.clone(), file: None, warning: None };
        let (count, problem) = match keys.read(path, may_grow, context) {
            Ok(read) => read,
            Err(error)
                if is_named && !(may_grow && error.kind() == std::io::ErrorKind::NotFound) =>
            {
                return Err(fail(error.to_string()));
            }
            Err(_) => (0, Some("it does not exist yet".to_owned())),
        };
        match problem.filter(|_| is_named) {
            Some(problem) if count == 0 && keys.file.is_some() => return Err(fail(problem)),
            // One that may grow is empty until the first handshake.
            None if is_named && count == 0 && !may_grow => {
                keys.warning = Some(format!("{}: {NO_KEYS}", path.display()))
            }
            problem => {
                keys.warning = problem.map(|problem| format!("{}: {problem}", path.display()))
            }
        }
        Ok(keys)
    }

    /// Reads what was added since. A failure here shows as a missing key on the connection that needs one.
    pub fn follow(&mut self, context: &mut Context) {
        _ = self.read(&self.path.clone(), true, context);
    }

    /// Returns how many keys there were, and the first problem.
    fn read(
        &mut self,
        path: &Path,
        may_grow: bool,
        context: &mut Context,
    ) -> std::io::Result<(usize, Option<String>)> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(KeyLogFile::open(path)?),
        };
        let (mut count, mut problem) = (0, None);
        while let Some(lines) = file.next_lines(may_grow)? {
            let report = context.add_key_log(&lines);
            count += report.keys;
            problem = problem.or(report.problem.map(|problem| problem.to_string()));
            if report.keys == 0 {
                break;
            }
        }
        Ok((count, problem))
    }
}
