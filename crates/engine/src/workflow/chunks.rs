//! The ended attempts that format 2 stored apart from a long workflow's record.

use std::collections::BTreeMap;

use crate::{Attempt, Run};

/// Chunk N holds this many attempts, from index N times as many.
const CHUNK: usize = 64;

/// Ended attempts that are stored apart from their run's record, by the number of their chunk.
pub type AttemptChunks = BTreeMap<usize, Vec<Attempt>>;

impl Run {
    /// Whether some of its attempts are left out, and stored in chunks.
    pub fn lacks_chunks(&self) -> bool {
        !self.stored_chunks.is_empty()
    }

    /// Puts back the attempts that were stored apart. If any is missing it changes nothing, and returns `false`.
    pub fn restore_chunks(&mut self, mut chunks: AttemptChunks) -> bool {
        let is_full = |chunk| chunks.get(chunk).is_some_and(|it| it.len() == CHUNK);
        if !self.stored_chunks.iter().all(is_full) {
            return false;
        }
        let mut kept = std::mem::take(&mut self.attempts).into_iter();
        for chunk in std::mem::take(&mut self.stored_chunks) {
            let before = (chunk * CHUNK).saturating_sub(self.attempts.len());
            self.attempts.extend(kept.by_ref().take(before));
            self.attempts
                .extend(chunks.remove(&chunk).into_iter().flatten());
        }
        self.attempts.extend(kept);
        self.has_rows_apart = true;
        true
    }
}
