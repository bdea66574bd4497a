//! The part of an attempt's log that no server has yet.

use std::collections::VecDeque;
use std::ops::Range;

use tocsin_engine::LogChunk;
use tocsin_worker::source::LogUpdate;

/// Small writes are joined up to this, and trimming one copies no more.
const JOINED_BYTES: usize = 64 * 1024;

/// Output that waits for a server. What has fallen between the log's head and tail is let go, so
/// it holds no more than the log may.
#[derive(Default)]
pub(crate) struct Backlog {
    gap: Range<u64>,
    chunks: VecDeque<LogChunk>,
    /// Where all that it has been given ends.
    end: u64,
}

impl Backlog {
    pub(crate) fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.chunks.iter().map(|it| it.bytes.len()).sum()
    }

    /// Takes what is new in `update`.
    pub(crate) fn add(&mut self, update: &LogUpdate) {
        for chunk in update.chunks.iter().filter(|it| !it.bytes.is_empty()) {
            if chunk.end() <= self.end {
                continue;
            }
            let offset = chunk.offset.max(self.end);
            let new = &chunk.bytes[(offset - chunk.offset) as usize..];
            match self.chunks.back_mut() {
                Some(last) if last.end() == offset && last.bytes.len() < JOINED_BYTES => {
                    last.bytes.extend(new);
                }
                _ => self.chunks.push_back(LogChunk {
                    offset,
                    bytes: new.to_vec(),
                }),
            }
            self.end = chunk.end();
        }
        if update.gap.end >= self.gap.end {
            self.gap = update.gap.clone();
            self.remove(update.gap.clone());
        }
    }

    /// Copies the oldest `most` bytes.
    pub(crate) fn first(&self, mut most: usize) -> LogUpdate {
        let chunks = self.chunks.iter().map_while(|chunk| {
            let bytes = chunk.bytes[..chunk.bytes.len().min(most)].to_vec();
            most -= bytes.len();
            let offset = chunk.offset;
            (!bytes.is_empty()).then_some(LogChunk { offset, bytes })
        });
        LogUpdate {
            gap: self.gap.clone(),
            chunks: chunks.collect(),
        }
    }

    /// Lets go of all before `end`.
    pub(crate) fn delivered(&mut self, end: u64) {
        self.remove(0..end);
    }

    fn remove(&mut self, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        for mut chunk in std::mem::take(&mut self.chunks) {
            let length = chunk.bytes.len() as u64;
            let index = |at: u64| at.saturating_sub(chunk.offset).min(length) as usize;
            let (from, to) = (index(range.start), index(range.end));
            if from == to {
                self.chunks.push_back(chunk);
                continue;
            }
            let after = LogChunk {
                offset: chunk.offset + to as u64,
                bytes: chunk.bytes[to..].to_vec(),
            };
            chunk.bytes.truncate(from);
            chunk.bytes.shrink_to_fit();
            let parts = [chunk, after].into_iter();
            self.chunks.extend(parts.filter(|it| !it.bytes.is_empty()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use tocsin_worker::LogBuffer;

    use super::*;

    #[test]
    fn a_server_gets_the_head_and_tail_however_late_it_takes_them() {
        let mut rng = fastrand::Rng::with_seed(5);
        for history in 0..500 {
            let limit = rng.u64(..60);
            let (mut buffer, mut backlog) = (LogBuffer::new(limit), Backlog::default());
            let (mut output, mut stored) = (Vec::new(), BTreeMap::new());
            let mut writes = rng.usize(..30);
            while writes > 0 || !buffer.is_empty() || !backlog.is_empty() {
                let sent = backlog.first(rng.usize(1..40));
                if writes > 0 {
                    let bytes: Vec<u8> = (0..rng.usize(..20)).map(|_| rng.u8(..)).collect();
                    buffer.push(&bytes);
                    output.extend(bytes);
                    writes -= 1;
                }
                let update = buffer.update(rng.usize(1..40));
                (0..rng.usize(1..3)).for_each(|_| backlog.add(&update));
                buffer.stored(&update);
                assert!(backlog.bytes() as u64 <= limit, "history {history}");
                if rng.u8(..4) == 0 {
                    backlog.delivered(sent.end().unwrap_or(0));
                    stored.extend(
                        (sent.chunks.into_iter()).flat_map(|it| (it.offset..).zip(it.bytes)),
                    );
                }
            }
            let total = output.len() as u64;
            for (at, byte) in (0..).zip(output) {
                let is_kept = at < limit / 2 || at + limit.div_ceil(2) >= total;
                let found = stored.get(&at);
                assert!(
                    found.map_or(!is_kept, |it| *it == byte),
                    "history {history}"
                );
            }
        }
    }
}
