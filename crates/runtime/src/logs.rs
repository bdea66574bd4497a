//! Attempts' output, in the store.

use tocsin_engine::AttemptId;
use tocsin_store::{Error, Writer};
use tocsin_worker::source::LogUpdate;

pub(crate) fn put(db: &mut Writer<'_>, id: &AttemptId, log: &LogUpdate) -> Result<(), Error> {
    db.trim_log(id, log.gap.clone())?;
    (log.chunks.iter()).try_for_each(|chunk| db.put_log(id, chunk))
}

#[cfg(test)]
mod tests {
    use tocsin_store::Store;
    use tocsin_worker::LogBuffer;

    use super::*;

    /// Some commits fail, and some succeed without the buffer hearing of it.
    #[test]
    fn the_store_ends_with_exactly_the_head_and_tail_however_the_commits_fall() {
        let store = Store::in_memory().unwrap();
        let mut rng = fastrand::Rng::with_seed(3);
        for number in 0..500 {
            let id = AttemptId {
                run: "job-1".parse().unwrap(),
                number,
            };
            let limit = rng.u64(..60);
            let (mut buffer, mut output) = (LogBuffer::new(limit), Vec::new());
            let mut writes = rng.usize(..30);
            while writes > 0 || !buffer.is_empty() {
                let update = buffer.update(rng.usize(1..40));
                if writes > 0 {
                    let bytes: Vec<u8> = (0..rng.usize(..20)).map(|_| rng.u8(..)).collect();
                    buffer.push(&bytes);
                    output.extend(bytes);
                    writes -= 1;
                }
                let held = buffer.update(usize::MAX).chunks;
                assert!(held.iter().map(|it| it.bytes.len() as u64).sum::<u64>() <= limit);
                if rng.bool() {
                    store.write(|db| put(db, &id, &update)).unwrap();
                    if rng.bool() {
                        buffer.stored(&update);
                    }
                }
            }

            let (from, total) = (rng.u64(..20), output.len() as u64);
            let kept = |&(at, _): &(u64, u8)| {
                at >= from && (at < limit / 2 || at + limit.div_ceil(2) >= total)
            };
            let expected: Vec<_> = (0..).zip(output).filter(kept).collect();
            let chunks = store.read(|db| db.log(&id, from)).unwrap();
            let stored: Vec<_> = chunks
                .into_iter()
                .flat_map(|chunk| (chunk.offset..).zip(chunk.bytes))
                .collect();
            assert_eq!(stored, expected, "history {number}");
        }
    }
}
