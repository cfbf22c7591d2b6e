//! A child process whose output is read as it comes.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

/// How long anything that must happen may take on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Killed when dropped, so that a failing test leaves nothing running.
pub struct Process(pub Child);

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        Self(child.unwrap_or_else(|why| panic!("cannot start {command:?}: {why}")))
    }

    pub fn stdout(&mut self) -> Lines {
        Lines::of(self.0.stdout.take().unwrap())
    }

    pub fn stderr(&mut self) -> Lines {
        Lines::of(self.0.stderr.take().unwrap())
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn status(&mut self) -> Option<i32> {
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Lines {
    incoming: Receiver<String>,
    pub seen: String,
}

impl Lines {
    fn of(pipe: impl Read + Send + 'static) -> Self {
        let (sender, incoming) = channel();
        let mut lines = BufReader::new(pipe).lines().map_while(Result::ok);
        std::thread::spawn(move || lines.try_for_each(|line| sender.send(line + "\n")));
        Self { incoming, seen: String::new() }
    }

    /// Whether a line with `text` has come, or comes before the output pauses for `pause`.
    pub fn shows_within(&mut self, text: &str, pause: Duration) -> bool {
        while !self.seen.contains(text) {
            match self.incoming.recv_timeout(pause) {
                Ok(line) => self.seen += &line,
                Err(RecvTimeoutError::Timeout) => return false,
                Err(RecvTimeoutError::Disconnected) => {
                    panic!("the output ended without {text:?}:\n{}", self.seen)
                }
            }
        }
        true
    }

    pub fn wait_for(&mut self, text: &str) {
        assert!(self.shows_within(text, PATIENCE), "no {text:?} in:\n{}", self.seen);
    }

    /// Everything, once the process has closed the pipe.
    pub fn until_end(mut self) -> String {
        loop {
            match self.incoming.recv_timeout(PATIENCE) {
                Ok(line) => self.seen += &line,
                Err(RecvTimeoutError::Timeout) => {
                    panic!("the process does not end:\n{}", self.seen)
                }
                Err(RecvTimeoutError::Disconnected) => return self.seen,
            }
        }
    }
}
