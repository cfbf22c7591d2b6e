//! Puts more records in order than memory holds, through a temporary file.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::worker::Worker;
use crate::limits::output::{SPOOL_MEMORY, WRITE_BUFFER};
use crate::report::Overflow;

/// What records are ordered by.
pub trait SortKey: Ord + Default + Send + 'static {
    fn heap_size(&self) -> usize;
    fn write(&self, file: &mut impl Write) -> io::Result<()>;
    fn read(file: &mut impl Read) -> io::Result<Self>;
}

impl SortKey for u64 {
    fn heap_size(&self) -> usize {
        0
    }

    fn write(&self, file: &mut impl Write) -> io::Result<()> {
        file.write_all(&self.to_le_bytes())
    }

    fn read(file: &mut impl Read) -> io::Result<Self> {
        let mut bytes = [0; 8];
        file.read_exact(&mut bytes).map(|()| Self::from_le_bytes(bytes))
    }
}

impl SortKey for Box<[u8]> {
    fn heap_size(&self) -> usize {
        self.len()
    }

    fn write(&self, file: &mut impl Write) -> io::Result<()> {
        (self.len() as u64).write(file)?;
        file.write_all(self)
    }

    fn read(file: &mut impl Read) -> io::Result<Self> {
        let mut name = vec![0; u64::read(file)? as usize];
        file.read_exact(&mut name).map(|()| name.into())
    }
}

impl<A: SortKey, B: SortKey> SortKey for (A, B) {
    fn heap_size(&self) -> usize {
        self.0.heap_size() + self.1.heap_size()
    }

    fn write(&self, file: &mut impl Write) -> io::Result<()> {
        self.0.write(file).and_then(|()| self.1.write(file))
    }

    fn read(file: &mut impl Read) -> io::Result<Self> {
        Ok((A::read(file)?, B::read(file)?))
    }
}

/// Records under keys. They come back by key, and within a key in the order they were added.
#[derive(Default)]
pub struct Spool<K = u64> {
    held: Held<K>,
    /// From the first time that memory is full.
    disk: Option<Disk<K>>,
}

struct Disk<K> {
    writer: Worker<Held<K>>,
    runs: Arc<Mutex<Runs>>,
}

#[derive(Default)]
struct Held<K> {
    bytes: Vec<u8>,
    records: Vec<Record<K>>,
    key_bytes: usize,
}

struct Record<K> {
    key: K,
    start: u32,
    len: u32,
}

/// Sorted runs of records in a file.
#[derive(Default)]
struct Runs {
    /// Unnamed and private, so it vanishes with the process.
    file: Option<File>,
    spans: Vec<Range<u64>>,
    /// Records of one key may be joined.
    is_text: bool,
}

impl<K: SortKey> Spool<K> {
    /// Adds whatever `write` appends, under `key`.
    #[inline]
    pub fn add(&mut self, key: K, write: impl FnOnce(&mut Vec<u8>)) {
        self.put(key, false, write);
    }

    /// The same in a spool of text, which may come back joined to other text of its key.
    #[inline]
    pub fn add_text(&mut self, key: K, write: impl FnOnce(&mut Vec<u8>)) {
        self.put(key, true, write);
    }

    #[inline(always)]
    fn put(&mut self, key: K, is_text: bool, write: impl FnOnce(&mut Vec<u8>)) {
        let Held { bytes, records, key_bytes } = &mut self.held;
        let start = bytes.len();
        write(bytes);
        let len = (bytes.len() - start) as u32;
        *key_bytes += key.heap_size();
        match records.last_mut() {
            Some(last) if is_text && last.key == key => last.len += len,
            _ => records.push(Record { key, start: start as u32, len }),
        }
        if bytes.len() + records.len() * size_of::<Record<K>>() + *key_bytes >= SPOOL_MEMORY {
            self.write_run(is_text);
        }
    }

    /// The first write that failed since the last call.
    pub fn check(&mut self) -> io::Result<()> {
        self.disk.as_mut().map_or(Ok(()), |disk| disk.writer.check())
    }

    /// Visits every record in order, and leaves the spool empty.
    pub fn drain(&mut self, mut visit: impl FnMut(&K, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let Self { held: Held { bytes, mut records, .. }, disk } = std::mem::take(self);
        records.sort_by(Record::order);
        let mut held = records.iter().map(|record| (&record.key, record.of(&bytes))).peekable();
        let written = match disk {
            Some(Disk { mut writer, runs }) => {
                writer.finish()?;
                std::mem::take(&mut *runs.lock().expect("a panic aborts"))
            }
            None => Runs::default(),
        };
        if let Some(file) = &written.file {
            let buffer = (SPOOL_MEMORY / written.spans.len()).clamp(4096, WRITE_BUFFER);
            let open = |left: &Range<u64>| {
                BufReader::with_capacity(buffer, Run { file, left: left.clone() })
            };
            let mut runs: Vec<_> = written.spans.iter().map(open).collect();
            let mut heads = BinaryHeap::new();
            for (index, run) in runs.iter_mut().enumerate() {
                heads.extend(next_head::<K>(run)?.map(|(key, len)| Reverse((key, index, len))));
            }
            let mut record = Vec::new();
            while let Some(Reverse((key, index, mut len))) = heads.pop() {
                while let Some((earlier, bytes)) = held.next_if(|&(held_key, _)| *held_key < key) {
                    visit(earlier, bytes)?;
                }
                let head = loop {
                    record.resize(len, 0);
                    runs[index].read_exact(&mut record)?;
                    visit(&key, &record)?;
                    match next_head(&mut runs[index])? {
                        Some((next, next_len)) if key == next => len = next_len,
                        head => break head,
                    }
                };
                heads.extend(head.map(|(key, len)| Reverse((key, index, len))));
            }
        }
        held.try_for_each(|(key, bytes)| visit(key, bytes))
    }

    #[cold]
    fn write_run(&mut self, is_text: bool) {
        let disk = self.disk.get_or_insert_with(|| {
            let runs = Arc::new(Mutex::new(Runs { is_text, ..Runs::default() }));
            let shared = Arc::clone(&runs);
            let work = move |held: &mut Held<K>| {
                held.records.sort_by(Record::order);
                let written = shared.lock().expect("a panic aborts").add(held);
                held.records.clear();
                held.bytes.clear();
                held.key_bytes = 0;
                written.map_err(name_temporary_file)
            };
            Disk { writer: Worker::spawn(1, work), runs }
        });
        disk.writer.swap(&mut self.held);
    }
}

impl<K: SortKey> Overflow<K> for Spool<K> {
    fn add(&mut self, key: K, write: impl FnOnce(&mut Vec<u8>)) {
        Spool::add(self, key, write);
    }

    fn check(&mut self) -> io::Result<()> {
        Spool::check(self)
    }

    fn drain(&mut self, visit: impl FnMut(&K, &[u8]) -> io::Result<()>) -> io::Result<()> {
        Spool::drain(self, visit)
    }
}

impl Runs {
    fn add<K: SortKey>(&mut self, held: &Held<K>) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let mut writer = BufWriter::with_capacity(WRITE_BUFFER, self.file.insert(file));
        for joined in held.records.chunk_by(|one, next| self.is_text && one.key == next.key) {
            joined[0].key.write(&mut writer)?;
            writer.write_all(&joined.iter().map(|record| record.len).sum::<u32>().to_le_bytes())?;
            joined.iter().try_for_each(|record| writer.write_all(record.of(&held.bytes)))?;
        }
        let start = self.spans.last().map_or(0, |span| span.end);
        self.spans.push(start..writer.stream_position()?);
        Ok(())
    }
}

impl<K: Ord> Record<K> {
    fn order(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }

    fn of<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.start as usize..][..self.len as usize]
    }
}

fn name_temporary_file(error: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    let variable = if cfg!(windows) { "TMP" } else { "TMPDIR" };
    io::Error::other(format!(
        "a temporary file in {} failed: {error}. {variable} names another folder",
        folder.display()
    ))
}

/// The key and the length of a run's next record.
fn next_head<K: SortKey>(run: &mut BufReader<Run<'_>>) -> io::Result<Option<(K, usize)>> {
    if run.buffer().is_empty() && run.get_ref().left.is_empty() {
        return Ok(None);
    }
    let (key, mut len) = (K::read(run)?, [0; 4]);
    run.read_exact(&mut len)?;
    Ok(Some((key, u32::from_le_bytes(len) as usize)))
}

/// What is left to read of one run. All runs share the file.
struct Run<'f> {
    file: &'f File,
    left: Range<u64>,
}

impl Read for Run<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.left.start))?;
        let read = self.file.take(self.left.end - self.left.start).read(buffer)?;
        self.left.start += read as u64;
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_beyond_memory_come_back_grouped_and_in_order() {
        let mut spool = Spool::default();
        let count = 3 * SPOOL_MEMORY as u64 / 1000;
        for serial in 0..count {
            spool.add(serial * 7919 % 101, |out| out.extend(serial.to_le_bytes().repeat(125)));
        }
        assert!(spool.disk.is_some());
        let mut seen = Vec::new();
        let note = |&key: &u64, bytes: &[u8]| {
            seen.push((key, u64::from_le_bytes(*bytes.last_chunk().unwrap())));
            Ok(())
        };
        spool.drain(note).unwrap();
        let mut expected: Vec<_> = (0..count).map(|serial| (serial * 7919 % 101, serial)).collect();
        expected.sort_unstable();
        assert_eq!(seen, expected);
    }
}
