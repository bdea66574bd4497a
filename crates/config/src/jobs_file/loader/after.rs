//! Checking `after` among all the files' jobs, and giving those without a schedule their leaders'.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use tocsin_engine::JobName;

use super::layers::Layers;
use super::{File, Loader, Places};
use crate::fault::Faults;
use crate::jobs_file::{MAX_DIAGNOSTICS, tree};
use crate::shape::did_you_mean;
use crate::{Fault, loop_of_jobs, upstream_pointer};

/// For each job, the entries of its `after` that are at fault, each with its message and help.
type Errors = BTreeMap<JobName, Vec<(usize, String, Option<String>)>>;

impl Loader {
    pub(super) fn link_jobs(&mut self, files: &[File], layers: &Layers, places: &Places<'_>) {
        let mut errors = self.unknown_upstreams(places);
        for name in self.upstreams_first(&mut errors) {
            self.follow_leader(&name);
        }
        if !errors.is_empty() {
            for index in 0..files.len() {
                self.report_upstreams(files, index, layers, &mut errors);
            }
        }
    }

    fn unknown_upstreams(&self, places: &Places<'_>) -> Errors {
        let mut errors = Errors::new();
        // A job may be in a part that could not be read.
        if self.names_are_incomplete || self.has_unread_jobs {
            return errors;
        }
        let mut count = 0;
        for (name, defined) in &self.jobs {
            let upstreams = defined.job.after.iter().map(|it| &it.job).enumerate();
            for (index, upstream) in upstreams.filter(|it| !places.contains_key(it.1)) {
                count += 1;
                // Searching the names for every job would be quadratic.
                let help = (count <= MAX_DIAGNOSTICS).then(|| self.meant(name, upstream, places));
                let error = (index, format!("unknown job `{upstream}`"), help);
                errors.entry(name.clone()).or_default().push(error);
            }
        }
        errors
    }

    fn meant(&self, name: &JobName, upstream: &JobName, places: &Places<'_>) -> String {
        let mut jobs = self.jobs.iter();
        if let Some((new, _)) = jobs.find(|it| it.1.job.renamed_from.as_ref() == Some(upstream)) {
            return format!("it is now called `{new}`");
        }
        let mut others =
            Vec::from_iter(places.keys().filter(|&it| it != name).map(JobName::as_str));
        others.sort_unstable();
        did_you_mean(upstream.as_str(), others).unwrap_or_else(|| {
            "a job can wait only for those that are defined together with it".into()
        })
    }

    /// The jobs that wait for others, each after its upstreams. Reports the entries that close loops.
    fn upstreams_first(&self, errors: &mut Errors) -> Vec<JobName> {
        let after = |name: &JobName| self.jobs.get(name).map_or(&[][..], |it| &it.job.after);
        // Where each stands on the path, until it is done.
        let mut seen = HashMap::<&JobName, Option<usize>>::new();
        let mut order = Vec::new();
        for start in self
            .jobs
            .iter()
            .filter(|it| !it.1.job.after.is_empty())
            .map(|it| it.0)
        {
            if seen.contains_key(start) {
                continue;
            }
            seen.insert(start, Some(0));
            let mut path = vec![(start, 0)];
            while let Some((name, next)) = path.last_mut() {
                let (name, index) = (*name, std::mem::replace(next, *next + 1));
                let Some(upstream) = after(name).get(index).map(|it| &it.job) else {
                    seen.insert(name, None);
                    order.push(name.clone());
                    path.pop();
                    continue;
                };
                match seen.get(upstream) {
                    Some(None) => {}
                    Some(&Some(_)) if errors.len() > MAX_DIAGNOSTICS => {}
                    Some(&Some(place)) => {
                        let others = path[place..path.len() - 1].iter().map(|it| it.0.clone());
                        let message = loop_of_jobs(name.as_str(), &Vec::from_iter(others));
                        errors
                            .entry(name.clone())
                            .or_default()
                            .push((index, message, None));
                    }
                    None => {
                        seen.insert(upstream, Some(path.len()));
                        path.push((upstream, 0));
                    }
                }
            }
        }
        order
    }

    fn follow_leader(&mut self, name: &JobName) -> Option<()> {
        let leader = self.jobs.get(self.jobs.get(name)?.job.leader()?)?;
        // An edit of the leader must then count as one of the follower.
        let mut digest = DefaultHasher::new();
        (&leader.spec, &leader.inherited).hash(&mut digest);
        let leader = leader.job.clone();
        let follower = self.jobs.get_mut(name)?;
        Arc::make_mut(&mut follower.job).follow(&leader);
        follower.inherited += &format!(" after:{:x}", digest.finish());
        Some(())
    }

    /// Reads the file again, since no job's tree is kept.
    fn report_upstreams(
        &mut self,
        files: &[File],
        at: usize,
        layers: &Layers,
        errors: &mut Errors,
    ) {
        let file = &files[at];
        for part in &file.parts {
            let text = part.text(&file.source.text);
            let root = toml::de::DeTable::parse(&text).ok();
            let jobs = root.as_ref().and_then(|root| root.get_ref().get("jobs"));
            let jobs = jobs.and_then(|jobs| jobs.get_ref().as_table());
            for (key, node) in jobs.into_iter().flat_map(|jobs| jobs.iter()) {
                let name = key.get_ref().parse::<JobName>().ok();
                let Some(found) = name.and_then(|name| errors.remove(&name)) else {
                    continue;
                };
                let mut faults = Faults::default();
                let mut table = tree::to_json(node, &mut Faults::default());
                let layer = layers.source_of("after", &table, at);
                if let Some(layer) = layer {
                    table["after"] = layer.table["after"].clone();
                }
                for (index, message, help) in found {
                    let fault =
                        Fault::at_pointer(&upstream_pointer(&table, index), &table, message);
                    faults.errors.push(Fault { help, ..fault });
                }
                if let Some(layer) = layer {
                    self.report_all_in(files, layer, faults);
                    continue;
                }
                self.findings.add_faults(&file.source, faults, |fault| {
                    part.in_file(tree::locate(&text, key.span(), node, fault))
                });
            }
        }
    }
}
