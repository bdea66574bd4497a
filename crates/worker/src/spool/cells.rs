//! A file of fixed cells, each with room for one result. Writing one needs no new space on the disk.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::{Entry, log_from_bytes, log_to_bytes, private};
use crate::source::LogUpdate;

const FILE: &str = "results";
/// A cell holds JSON, and then zeros.
const CELL_BYTES: usize = 1024;
/// Room for more than this is made as it is needed.
const MOST_IN_ADVANCE: usize = 1024;
/// The endings of a cell's own files: a result that is too long for it, and the rest of a log.
const WHOLE: &str = "json";
const LOG: &str = "log";

/// The results in one folder.
pub struct Cells {
    folder: PathBuf,
    file: File,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    count: usize,
    free: Vec<usize>,
    has_unsynced: bool,
}

/// Room for one attempt's result, which stays there until it is [cleared](Self::clear).
pub struct Cell {
    cells: Arc<Cells>,
    index: usize,
    has_files: AtomicBool,
}

impl Cells {
    /// Makes the file in `folder`, with room for the results of `attempts`.
    pub fn create(folder: &Path, attempts: usize) -> io::Result<Arc<Self>> {
        let cells = Self {
            folder: folder.to_owned(),
            file: private(&folder.join(FILE))?,
            state: Mutex::default(),
        };
        // A disk with less room than that still takes some.
        let mut state = cells.state.lock();
        cells.grow(&mut state)?;
        while state.count < attempts.min(MOST_IN_ADVANCE) && cells.grow(&mut state).is_ok() {}
        state.free.sort_by(|a, b| b.cmp(a));
        drop(state);
        Ok(Arc::new(cells))
    }

    fn grow(&self, state: &mut State) -> io::Result<()> {
        const MORE: usize = 16;
        (self.file).write_all_at(&[0; MORE * CELL_BYTES], offset(state.count))?;
        state.free.extend(state.count..state.count + MORE);
        state.count += MORE;
        Ok(())
    }

    /// Takes a free cell, or makes more.
    pub fn reserve(self: &Arc<Self>) -> io::Result<Cell> {
        let mut state = self.state.lock();
        let index = loop {
            match state.free.pop() {
                Some(index) => break index,
                None => self.grow(&mut state)?,
            }
        };
        Ok(Cell {
            cells: self.clone(),
            index,
            has_files: AtomicBool::new(false),
        })
    }

    /// Notes that another file in the folder has been written, for the next [`sync`](Self::sync).
    pub fn touch(&self) {
        self.state.lock().has_unsynced = true;
    }

    /// Makes the results outlast the machine too. While the database works, its own sync does that.
    pub fn sync(&self) {
        if !std::mem::take(&mut self.state.lock().has_unsynced) {
            return;
        }
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let folders = self.folder.ancestors().take(3).map(Path::to_owned);
        for path in files.map(|file| file.path()).chain(folders) {
            // A file may have just been cleared, and a failing disk has been reported.
            let _ = File::open(path).and_then(|file| file.sync_all());
        }
    }
}

impl Cell {
    /// Writes the result. One that is too long is written in brief, and whole if there is room.
    pub fn put(&self, entry: &impl Entry) -> io::Result<()> {
        let mut json = serde_json::to_vec(entry)?;
        if json.len() > CELL_BYTES {
            let _ = self.put_file(WHOLE, &json);
            json = serde_json::to_vec(&entry.clone().brief())?;
        }
        json.resize(CELL_BYTES, 0);
        self.cells.file.write_all_at(&json, offset(self.index))?;
        self.cells.touch();
        Ok(())
    }

    /// Writes the output that the database has refused, if there is room.
    pub fn put_log(&self, log: &LogUpdate) {
        let _ = self.put_file(LOG, &log_to_bytes(log));
        self.cells.touch();
    }

    fn put_file(&self, kind: &str, bytes: &[u8]) -> io::Result<()> {
        self.has_files.store(true, Ordering::Relaxed);
        let path = file_of(&self.cells.folder, self.index, kind);
        let written = private(&path).and_then(|mut file| file.write_all(bytes));
        written.inspect_err(|_| _ = fs::remove_file(&path))
    }

    /// Frees it, once the database has its result. Should this fail, a second report changes nothing.
    pub fn clear(&self) {
        let _ = (self.cells.file).write_all_at(&[0; CELL_BYTES], offset(self.index));
        if self.has_files.load(Ordering::Relaxed) {
            for kind in [WHOLE, LOG] {
                let _ = fs::remove_file(file_of(&self.cells.folder, self.index, kind));
            }
        }
        self.cells.state.lock().free.push(self.index);
    }
}

fn offset(index: usize) -> u64 {
    (index * CELL_BYTES) as u64
}

fn file_of(folder: &Path, index: usize, kind: &str) -> PathBuf {
    folder.join(format!("{index}.{kind}"))
}

/// The results in a folder, each with the rest of its log. One that was half written is left out.
pub fn read<E: Entry>(folder: &Path) -> io::Result<Vec<(E, Option<LogUpdate>)>> {
    let bytes = match fs::read(folder.join(FILE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read?,
    };
    let entries = bytes
        .chunks(CELL_BYTES)
        .enumerate()
        .filter_map(|(index, cell)| {
            let brief: E = serde_json::from_slice(cell.split(|&byte| byte == 0).next()?).ok()?;
            let file = |kind| fs::read(file_of(folder, index, kind)).ok();
            let whole = file(WHOLE).and_then(|json| serde_json::from_slice::<E>(&json).ok());
            let whole = whole.filter(|it| it.is_of_same_attempt(&brief));
            let log = file(LOG).and_then(|bytes| log_from_bytes(&bytes));
            Some((whole.unwrap_or(brief), log))
        });
    Ok(entries.collect())
}
