//! A command's file of inputs.
//!
//! No two tasks can share one, since each has its own item in it. But most commands never open it,
//! and to write every output upstream for each would cost the square of the items or steps.
//! So a large file is left empty until it is opened.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::{Arc, OnceLock};

use tocsin_engine::Task;

use crate::platform::{PendingWrite, write_on_open};

/// A file of up to this size takes one block, as even the smallest does.
const BLOCK: u64 = 4096;

/// What is left to do for a file that has been handed out.
#[derive(Default)]
pub(super) struct InputsFile {
    pending: Option<PendingWrite>,
    failure: Arc<OnceLock<io::Error>>,
}

impl InputsFile {
    /// Sees to it that whoever opens `file` finds the inputs. It must not be open elsewhere. This blocks.
    pub(super) fn fill(file: &File, task: &Arc<Task>) -> io::Result<Self> {
        let (size, mut filled) = (size(task), Self::default());
        if size > BLOCK {
            file.set_len(size)?;
            let (task, failure) = (task.clone(), filled.failure.clone());
            filled.pending = write_on_open(file, move |file| {
                if let Err(error) = write(file, &task) {
                    _ = failure.set(error);
                }
            });
        }
        if filled.pending.is_none() {
            write(file, task)?;
        }
        Ok(filled)
    }

    /// Why the command did not find its inputs when it opened the file.
    pub(super) fn failure(&self) -> Option<&io::Error> {
        self.failure.get()
    }
}

/// How many bytes [`write`] writes. A step's name needs no escapes.
fn size(task: &Task) -> u64 {
    let members = task.wants.iter().map(|input| {
        let item = input.item.and_then(|_| task.inputs.get(&input.step));
        let value = item.map_or(input.bytes, |item| item.json().len() as u64);
        value + (input.step.as_str().len() + r#""":,"#.len()) as u64
    });
    members.sum::<u64>().max(1) + 1
}

/// Writes them as one object, by step name.
fn write(mut file: &File, task: &Task) -> io::Result<()> {
    let mut text = BufWriter::new(file);
    text.write_all(b"{")?;
    for (index, (step, input)) in task.inputs.iter().enumerate() {
        let comma = if index == 0 { "" } else { "," };
        write!(text, "{comma}\"{step}\":{}", input.json())?;
    }
    text.write_all(b"}")?;
    text.flush()?;
    let end = io::Seek::stream_position(&mut file)?;
    file.set_len(end)
}
