//! A systemd timer and the service that it starts, which together are one job.

mod account;
mod conditions;
mod directories;
mod environment;
mod exec;
mod limits;
mod losses;
mod name;
mod outcome;
mod search;
mod service;
mod shell;
mod streams;
mod timer;
mod unit;
mod values;

use std::path::{Path, PathBuf};

use self::name::UnitName;
pub(super) use self::search::defining_file;
use self::search::{Folders, Manager, is_masked, is_repeat};
use self::unit::Unit;
use super::{Draft, Reader};
use crate::{Diagnostic, Source};

/// Returns the notes about the units' lines, which may stand in several files.
pub(super) fn read(reader: &mut Reader<'_>) -> Result<Vec<Diagnostic>, Diagnostic> {
    let source = reader.source;
    let name = UnitName::of(reader.path.unwrap_or(Path::new("stdin.timer")));
    if reader
        .path
        .is_some_and(|path| is_masked(&defining_file(path)))
    {
        let message = format!("`{name}` is left out: it is masked, and never runs");
        return Ok(vec![Diagnostic::warning(message)]);
    }
    if reader
        .path
        .is_some_and(|path| is_repeat(path, &reader.options.files))
    {
        return Ok(Vec::new());
    }
    let folders = Folders::of(reader.path, &reader.options.files);
    let mut timer = Unit::read(source.clone(), name, reader.path, &folders)?;
    let Some(header) = timer.header("Timer") else {
        let header = timer.header("Service").ok_or_else(|| {
            Diagnostic::error("expected a `[Timer]` or a `[Service]` section, found neither")
                .at(source, 0..0)
        })?;
        if !has_timer(&timer.name, &reader.options.files) {
            let note = Diagnostic::error("this service is left out: no timer given starts it");
            (reader.notes).add(note.with_help("give its `.timer` file too"), header);
        }
        return Ok(Vec::new());
    };
    if timer.name.is_template()
        && let Some(default) = timer.last("Install", "DefaultInstance")
    {
        let instance = timer.name.with_instance(&default.value);
        timer = Unit::read(source.clone(), instance, reader.path, &folders)?;
    }

    let mut draft = reader.draft(timer.name.stem(), header.clone());
    draft.set_zone(reader.stated_zone());
    let has_schedule = timer::read(&mut timer, &mut draft, &reader.parser());
    let wanted = service_name(&mut timer);
    let mut description = describe(&mut timer);
    let mut notes = Vec::new();
    let command = reader.options.command.as_deref();
    if let Some(link) = folders.linked_dependency(&wanted) {
        let reason = format!("`{}` makes its service start another unit", link.display());
        let help = "start that unit in the command, and enable the job";
        draft.disable(header.clone(), &reason, help);
    }
    match find_service(&wanted, reader, &folders) {
        Ok(mut unit) => {
            description = describe(&mut unit).or(description);
            service::read(&mut unit, &mut timer, &mut draft, reader.options);
            notes = unit.into_notes(&mut draft, &wanted);
        }
        Err(reason) if command.is_some() => {
            // The job runs as the server's user, who need not be root.
            let changes_user = timer.name.manager == Manager::System;
            let mut lines = conditions::guards(&mut timer, changes_user);
            lines.extend(command.map(String::from));
            draft.set("command", lines.join("\n"));
            let message = format!("`{}` runs --command: {reason}", draft.name);
            draft
                .notes
                .add(Diagnostic::warning(message), header.clone());
        }
        Err(reason) => {
            // They have no command to guard, but are not to be reported as unknown.
            conditions::guards(&mut timer, false);
            draft.substitute(None, header.clone(), &reason);
        }
    }
    draft.set("description", description);
    notes.splice(0..0, timer.into_notes(&mut draft, &wanted));
    finish(reader, draft, has_schedule);
    Ok(notes)
}

fn finish(reader: &mut Reader<'_>, draft: Draft, has_schedule: bool) {
    if has_schedule {
        return reader.finish(draft);
    }
    let message = format!("`{}` is left out: the timer has no valid time", draft.name);
    let note = Diagnostic::error(message).with_help("add `OnCalendar=` or `OnUnitActiveSec=`");
    reader.notes.add(note, draft.span);
}

fn describe(unit: &mut Unit) -> Option<String> {
    let written = unit.last("Unit", "Description")?;
    Some(unit.name.expand(&written.value).0)
}

fn service_name(timer: &mut Unit) -> UnitName {
    match timer.last("Timer", "Unit") {
        Some(written) => UnitName::new(timer.name.expand(&written.value).0),
        None => UnitName::new(format!("{}.service", timer.name.stem())),
    }
    .within(&timer.name)
}

/// Looks among the files given, then where systemd would, and then beside what the timer links to.
fn find_service(name: &UnitName, reader: &Reader<'_>, folders: &Folders) -> Result<Unit, String> {
    if !name.as_str().ends_with(".service") || name.as_str().contains('/') {
        return Err(format!("it starts `{name}`, which is not a service"));
    }
    let given = &reader.options.files;
    let target = reader.path.and_then(|path| path.canonicalize().ok());
    let find = |name: UnitName| {
        let named = given.iter().filter(|path| path.ends_with(name.as_str()));
        // Two folders may each hold a service of this name.
        let folder = reader.path.and_then(Path::parent);
        let nearest = named.min_by_key(|path| path.parent() != folder);
        let linked = target
            .iter()
            .map(|timer| timer.with_file_name(name.as_str()));
        (nearest.map(|path| defining_file(path)).into_iter())
            .chain(folders.find(&name))
            .chain(linked)
            .find(|path| path.exists())
    };
    let path = (find(name.clone()).or_else(|| find(name.template()?)))
        .ok_or_else(|| format!("`{name}` is neither beside the timer nor among the files given"))?;
    if is_masked(&path) {
        return Err(format!("`{name}` is masked"));
    }
    Source::read_lossy(&path)
        .and_then(|source| Unit::read(source, name.clone(), Some(&path), folders))
        .map_err(|error| format!("`{name}` is unreadable: {}", error.message()))
}

fn has_timer(service: &UnitName, given: &[PathBuf]) -> bool {
    let is_timer = |path: &&PathBuf| path.extension().is_some_and(|it| it == "timer");
    let mut timers: Vec<_> = given.iter().filter(is_timer).collect();
    // The namesake nearly always is the one, which spares reading the others.
    timers.sort_by_key(|path| UnitName::of(path).stem() != service.stem());
    timers.into_iter().any(|path| {
        let folders = Folders::of(Some(path), given);
        Source::read_lossy(defining_file(path))
            .and_then(|source| Unit::read(source, UnitName::of(path), Some(path), &folders))
            .is_ok_and(|mut timer| {
                let started = service_name(&mut timer);
                let template = started.template();
                [Some(started), template]
                    .iter()
                    .flatten()
                    .any(|it| it.as_str() == service.as_str())
            })
    })
}
