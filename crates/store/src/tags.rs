//! Jobs' tags, which match in any case.

use tocsin_engine::{JobName, fold_tag};

use crate::batch::{Batch, row};
use crate::driver::{Row, Select, params};
use crate::jobs::Jobs;
use crate::search::containing;
use crate::{Reader, Result, Writer};

/// A tag that some job has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tag {
    /// As one of those jobs writes it.
    pub name: String,
    /// How many have it.
    pub jobs: usize,
}

impl Reader<'_> {
    /// The first `limit` tags in use. It costs one look for each, however many jobs have them.
    pub fn first_tags(&mut self, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT tag, written FROM job_tags WHERE tag > ?1 \
            AND EXISTS (SELECT 1 FROM job_words WHERE job_words.job = job_tags.job) ORDER BY tag, job LIMIT 1";
        let read = |row: Row<'_>| Ok((row.text(0)?.to_owned(), row.text(1)?.to_owned()));
        let (mut tags, mut after) = (Vec::new(), String::new());
        while tags.len() < limit
            && let Some((tag, written)) = self.first(sql, params![after.as_str()], read)?
        {
            tags.push(written);
            after = tag;
        }
        Ok(tags)
    }

    /// Up to `limit` of the tags in use that contain `part`, in order, after the tag `after`.
    pub fn tags(&mut self, part: &str, after: Option<&str>, limit: usize) -> Result<Vec<Tag>> {
        let mut select = Select::new(
            "SELECT min(written), count(*) FROM job_tags WHERE \
             EXISTS (SELECT 1 FROM job_words WHERE job_words.job = job_tags.job)",
        );
        if !part.is_empty() {
            let pattern = containing(&fold_tag(part));
            select.push("AND tag LIKE ? ESCAPE '!'", params![pattern]);
        }
        if let Some(after) = after {
            select.push("AND tag > ?", params![fold_tag(after)]);
        }
        select.push("GROUP BY tag ORDER BY tag LIMIT ?", params![limit]);
        self.select(&select, |row| {
            Ok(Tag {
                name: row.text(0)?.to_owned(),
                jobs: row.number(1)?,
            })
        })
    }
}

impl Writer<'_> {
    pub(crate) fn define_tags(&mut self, jobs: &Jobs<'_>, edited: &Jobs<'_>) -> Result<()> {
        static DELETE: Batch<1> = Batch::delete("job_tags", "job TEXT");
        self.for_jobs(&DELETE, edited.iter().map(|it| it.0))?;
        let tags =
            (jobs.iter()).flat_map(|&(name, job)| job.tags.iter().map(move |tag| (name, tag)));
        self.add_tags(tags)
    }

    fn add_tags<'t>(
        &mut self,
        tags: impl IntoIterator<Item = (&'t JobName, &'t String)>,
    ) -> Result<()> {
        static ADD: Batch<3> = Batch::insert("job_tags", "job TEXT, tag TEXT, written TEXT")
            .with("ON CONFLICT DO NOTHING");
        let rows = (tags.into_iter()).map(|(name, tag)| row![name, fold_tag(tag), tag.as_str()]);
        self.execute_batch(&ADD, rows).map(drop)
    }

    /// Folds the tags of an earlier format, which kept them as they were written.
    pub(crate) fn fold_tags(&mut self) -> Result<()> {
        let tags = self.all("SELECT job, tag FROM job_tags", params![], |row| {
            Ok((row.parse::<JobName>(0)?, row.text(1)?.to_owned()))
        })?;
        for (name, tag) in tags.iter().filter(|(_, tag)| fold_tag(tag) != *tag) {
            let sql = "DELETE FROM job_tags WHERE job = ?1 AND tag = ?2";
            self.execute(sql, params![name, tag.as_str()])?;
            self.add_tags([(name, tag)])?;
        }
        Ok(())
    }
}
