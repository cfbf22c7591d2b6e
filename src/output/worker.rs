//! A thread that takes slow writing off the analysis.

use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

/// Works on buffers in order, and hands them back to be filled again.
pub struct Worker<B> {
    /// The thread starts with the first job, so that it never has the privileges that opened a live source.
    unstarted: Option<Box<dyn FnOnce() + Send>>,
    jobs: Sender<B>,
    done: Receiver<(B, io::Result<()>)>,
    /// How many buffers it has, and may have.
    busy: usize,
    depth: usize,
    failure: Option<io::Error>,
}

impl<B: Default + Send + 'static> Worker<B> {
    /// `work` must leave its buffer empty.
    pub fn spawn(
        depth: usize,
        mut work: impl FnMut(&mut B) -> io::Result<()> + Send + 'static,
    ) -> Self {
        let ((jobs, queue), (results, done)) = (channel(), channel());
        let run = move || {
            _ = queue.into_iter().try_for_each(|mut buffer| {
                let result = work(&mut buffer);
                results.send((buffer, result))
            });
        };
        Self { unstarted: Some(Box::new(run)), jobs, done, busy: 0, depth, failure: None }
    }

    /// Takes a full buffer, and leaves an empty one.
    pub fn swap(&mut self, buffer: &mut B) {
        if let Some(run) = self.unstarted.take() {
            thread::spawn(run);
        }
        let empty = if self.busy < self.depth { B::default() } else { self.take_back() };
        self.busy += 1;
        _ = self.jobs.send(std::mem::replace(buffer, empty));
    }

    /// Waits until all work is done.
    pub fn wait(&mut self) {
        while self.busy > 0 {
            self.take_back();
        }
    }

    /// The same, and tells of the first failure.
    pub fn finish(&mut self) -> io::Result<()> {
        self.wait();
        self.check()
    }

    /// The first failure that has come back since the last call.
    pub fn check(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    fn take_back(&mut self) -> B {
        let (buffer, result) =
            self.done.recv().expect("the thread runs as long as it is sent work");
        self.busy -= 1;
        self.failure = self.failure.take().or(result.err());
        buffer
    }
}
