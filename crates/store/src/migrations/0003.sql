-- Set while a job is out of its file. `removed` is then 1 too, since nothing lists or starts it.
ALTER TABLE job_states ADD COLUMN absent_since BIGINT;
CREATE INDEX job_states_absent ON job_states (name) WHERE absent_since IS NOT NULL;
ALTER TABLE notifiers ADD COLUMN absent_since BIGINT;

-- The name by which its server knows a running attempt's job, if that has been renamed since.
ALTER TABLE places ADD COLUMN launched_as TEXT;
CREATE INDEX places_renamed ON places (launched_as) WHERE launched_as IS NOT NULL;

-- The zones of a job's schedule, parted by spaces, and a digest of their rules at the last start.
ALTER TABLE job_states ADD COLUMN zones TEXT NOT NULL DEFAULT '';
CREATE TABLE zone_rules (zones TEXT PRIMARY KEY, digest BIGINT NOT NULL);

-- The contents that each server, by name, last read.
CREATE TABLE node_files (
    node TEXT NOT NULL,
    file TEXT NOT NULL,
    digest TEXT NOT NULL,
    read_at BIGINT NOT NULL,
    PRIMARY KEY (node, file)
);

-- Which jobs the workers of a token may take, as JSON. Null for the other roles.
ALTER TABLE tokens ADD COLUMN takes TEXT;
-- The silent workers of which an alert has told, or that one of the same name has replaced.
CREATE TABLE lost_workers (id BIGINT PRIMARY KEY, name TEXT NOT NULL, contact_at BIGINT NOT NULL, replaced BIGINT NOT NULL);

-- The digests of the paths from which the stored jobs have been loaded.
CREATE TABLE jobs_paths (digest TEXT PRIMARY KEY);


-- The record of files.
-- One row for each job and place. The other columns repeat parts of `record`, for the indexes.
CREATE TABLE files (
    job TEXT NOT NULL,
    hash TEXT NOT NULL, -- of the place, which may be too long for an index
    state TEXT,
    presence TEXT,
    run BIGINT,
    taken_at BIGINT,
    record TEXT NOT NULL,
    PRIMARY KEY (job, hash)
);
-- Only `run` is ever null. The conditions keep each index from the statements that do not name its
-- column: while the table is small, PostgreSQL would take any of them, and keep that plan.
CREATE INDEX files_by_time ON files (taken_at, job, hash) WHERE taken_at IS NOT NULL;
CREATE INDEX files_by_job ON files (job, taken_at, hash) WHERE taken_at IS NOT NULL;
CREATE INDEX files_by_state ON files (state, job, taken_at, hash) WHERE state IS NOT NULL;
CREATE INDEX files_by_presence ON files (presence, job) WHERE presence IS NOT NULL;
CREATE INDEX files_by_run ON files (job, run) WHERE run IS NOT NULL;

-- A watch that a worker holds. `node` is then the worker's id.
ALTER TABLE watchers ADD COLUMN term BIGINT;
ALTER TABLE watchers ADD COLUMN held_until BIGINT;
ALTER TABLE watchers ADD COLUMN finding BIGINT; -- the number of the last, and its answer
ALTER TABLE watchers ADD COLUMN taken BIGINT;

-- What an attempt's expiry follows from. `lost_after` is in milliseconds, or null for as long as it
-- had run. An attempt from an earlier format is stopped by its server within one lease.
ALTER TABLE places ADD COLUMN started_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE places ADD COLUMN lost_after BIGINT DEFAULT 0;

-- The servers whose leases ran out, for as long as attempts of theirs may be running.
CREATE TABLE silent_nodes (
    id BIGINT PRIMARY KEY,
    started_at BIGINT NOT NULL,
    last_contact BIGINT NOT NULL,
    lease BIGINT NOT NULL -- its length
);

-- How many of its alerts were dropped or given up, and have yet to be reported to it.
ALTER TABLE notifiers ADD COLUMN undelivered BIGINT NOT NULL DEFAULT 0;
-- How far its queue has been sent, and which mail recipients are behind, as JSON.
ALTER TABLE notifiers ADD COLUMN progress TEXT NOT NULL DEFAULT '{}';

-- The variables that each job refers to or lists as secret. Their values are masked for every job.
CREATE TABLE job_variables (name TEXT NOT NULL, job TEXT NOT NULL, PRIMARY KEY (name, job));
CREATE INDEX job_variables_by_job ON job_variables (job);

-- `tag` is folded, so that it matches in any case.
ALTER TABLE job_tags ADD COLUMN written TEXT NOT NULL DEFAULT '';
UPDATE job_tags SET written = tag;

-- Open failures. A subject is a run, a file, or the older failures that are only counted.
CREATE TABLE failures (
    job TEXT NOT NULL,
    subject TEXT NOT NULL,
    ordinal BIGINT,  -- among the job's failures; never null, but see the indexes of `files`
    run BIGINT,
    file TEXT,       -- its path, as JSON
    error TEXT,
    nominal BIGINT,  -- set if the success of a later run mends it
    failed_at BIGINT NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (job, subject)
);
CREATE INDEX failures_in_order ON failures (job, ordinal) WHERE ordinal IS NOT NULL;
CREATE INDEX failures_by_run ON failures (job, run) WHERE run IS NOT NULL;

-- `failed_at` now marks the jobs whose failures a server of format 2 has stored, until those are opened.
ALTER TABLE job_states ADD COLUMN open_failures BIGINT NOT NULL DEFAULT 0;
ALTER TABLE job_states ADD COLUMN opened_failures BIGINT NOT NULL DEFAULT 0;
ALTER TABLE job_states ADD COLUMN recovered_failures BIGINT NOT NULL DEFAULT 0; -- as of the last `recovered`
UPDATE job_states SET opened_failures = finished, recovered_failures = finished WHERE finished > 0;
ALTER TABLE job_states ADD COLUMN acknowledged_by TEXT; -- who closed the last open failure, unless it was mended
CREATE INDEX job_states_open ON job_states (name) WHERE open_failures > 0;

-- Runs that have failed are pruned apart from the others. The order is negative while the failure is open.
ALTER TABLE runs ADD COLUMN failure_order BIGINT;
UPDATE runs SET failure_order = finish_order WHERE state = 'failed';
DROP INDEX runs_finished;
CREATE INDEX runs_finished ON runs (job, finish_order) WHERE finish_order IS NOT NULL AND failure_order IS NULL;
CREATE INDEX runs_failed ON runs (job, failure_order) WHERE failure_order > 0;

-- From when the work that waits makes the job late. The next step of each job that may have some fills it in.
ALTER TABLE job_states ADD COLUMN late_at BIGINT;
CREATE INDEX job_states_late ON job_states (late_at) WHERE late_at IS NOT NULL;
UPDATE job_states SET wake_at = 0 WHERE paused_by = 'failure' OR name IN (SELECT job FROM runs WHERE lane IS NOT NULL);

-- The open deadlines that a job's state has no room for. The other columns repeat parts of `deadline`.
CREATE TABLE deadlines (
    job TEXT NOT NULL,
    scheduled_at BIGINT NOT NULL,
    is_occurrence BIGINT NOT NULL,
    run BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    deadline TEXT NOT NULL,
    PRIMARY KEY (job, scheduled_at, is_occurrence, run)
);
CREATE INDEX deadlines_due ON deadlines (job, due_at, run);

-- Why the job's last step could not be taken.
ALTER TABLE job_states ADD COLUMN unreadable TEXT;

ALTER TABLE job_states ADD COLUMN disabled BIGINT NOT NULL DEFAULT 0;
CREATE INDEX job_states_disabled ON job_states (name) WHERE disabled = 1;

-- These repeat parts of `definition`.
ALTER TABLE jobs ADD COLUMN at_start BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN runners BIGINT NOT NULL DEFAULT 0;
DROP INDEX jobs_at_reboot;
CREATE INDEX jobs_at_start ON jobs (name) WHERE at_start = 1;
CREATE INDEX jobs_with_runners ON jobs (runners, name) WHERE runners <> 0;

-- Each version of a calendar, once. A definition of format 2 also has a copy, until it is next stored.
CREATE TABLE calendar_days (digest TEXT PRIMARY KEY, days TEXT NOT NULL);
ALTER TABLE calendars RENAME COLUMN days TO digest;
ALTER TABLE jobs ADD COLUMN calendar TEXT; -- the one whose changes it follows
ALTER TABLE jobs ADD COLUMN days TEXT;     -- the digest of the version that its position was found under
CREATE INDEX jobs_by_calendar ON jobs (calendar, days) WHERE calendar IS NOT NULL;
CREATE INDEX jobs_by_days ON jobs (days) WHERE days IS NOT NULL;

-- The latest load of definitions, in one row, and what it has yet to do to each job.
CREATE TABLE loads (
    id BIGINT PRIMARY KEY,
    number BIGINT NOT NULL,
    in_force BIGINT NOT NULL, -- the number of the last one that was put in force
    owner TEXT NOT NULL,
    state TEXT NOT NULL,
    staged_at BIGINT NOT NULL
);
CREATE TABLE staged_edits (
    load BIGINT NOT NULL,
    name TEXT NOT NULL,
    action TEXT NOT NULL,
    partner TEXT, -- the other name in a rename
    spec TEXT NOT NULL,
    inherited TEXT NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (load, name)
);

-- These repeat parts of `record`.
ALTER TABLE runs ADD COLUMN triggered_by TEXT NOT NULL DEFAULT 'schedule';
ALTER TABLE runs ADD COLUMN awaits_approval BIGINT NOT NULL DEFAULT 0;
CREATE INDEX runs_awaiting_approval ON runs (scheduled_at, job, number) WHERE awaits_approval = 1 AND lane IS NOT NULL;

-- The earlier definitions that unfinished runs follow. The present one is in `jobs`.
CREATE TABLE definitions (job TEXT NOT NULL, revision BIGINT NOT NULL, definition TEXT NOT NULL, PRIMARY KEY (job, revision));
-- Null unless the job was edited while the run was under way. A copy in `plan` moves when the run next changes.
ALTER TABLE runs ADD COLUMN revision BIGINT;

-- While a job has many active runs, they are in groups: each a negative `lane`, with these two orders.
ALTER TABLE runs ADD COLUMN rank_at BIGINT;
ALTER TABLE runs ADD COLUMN rank_deadline BIGINT;
CREATE INDEX runs_by_rank ON runs (job, lane, rank_at, number) WHERE rank_at IS NOT NULL;
CREATE INDEX runs_by_deadline ON runs (job, lane, rank_deadline, number) WHERE rank_deadline IS NOT NULL;
CREATE INDEX runs_by_revision ON runs (job, revision) WHERE revision IS NOT NULL;

-- What keeps pages and upkeep from visiting every job or run. No ordinary run writes to any of it.
-- The one row counts `job_words`.
CREATE TABLE job_count (jobs BIGINT PRIMARY KEY);
INSERT INTO job_count SELECT count(*) FROM job_words;
-- Follows from the name, and gives a fair sample of the jobs. Without `job`, the index grows at 1,024 places.
ALTER TABLE job_words ADD COLUMN lot BIGINT NOT NULL DEFAULT 0;
CREATE INDEX job_words_by_lot ON job_words (lot) WHERE lot >= 0;
-- The nominal times of records that were pruned while a jump of the clock was in doubt, and lay beyond it.
ALTER TABLE job_states ADD COLUMN pruned_ahead_from BIGINT;
ALTER TABLE job_states ADD COLUMN pruned_ahead_to BIGINT;

-- From when a job that takes no step may have history to prune.
CREATE TABLE prunings (job TEXT PRIMARY KEY, due_at BIGINT);
CREATE INDEX prunings_due ON prunings (due_at, job) WHERE due_at IS NOT NULL;
INSERT INTO prunings SELECT name, 0 FROM job_states WHERE finished > 20 OR name IN (SELECT job FROM places);
CREATE INDEX runs_skipped ON runs (job, scheduled_at, number) WHERE state = 'skipped' AND triggered_by = 'schedule';

-- Maintenance, past and present, as JSON. The setting `maintenance` counts the changes.
CREATE TABLE maintenance (number BIGINT PRIMARY KEY, ends_at BIGINT NOT NULL, record TEXT NOT NULL);
CREATE INDEX maintenance_by_end ON maintenance (ends_at);
-- The jobs that have had work waiting for one, each with the count of changes that it knew of.
CREATE TABLE held_jobs (job TEXT PRIMARY KEY, version BIGINT);
CREATE INDEX held_jobs_by_version ON held_jobs (version) WHERE version IS NOT NULL;
-- Jobs that wait for jobs. Each row is one entry of a job's `after`.
CREATE TABLE job_after (job TEXT NOT NULL, place BIGINT NOT NULL, upstream TEXT NOT NULL, PRIMARY KEY (job, place));
CREATE INDEX job_after_by_upstream ON job_after (upstream, job);
-- The due times of an upstream about which a blocked run wants news. Run 0 is a job that follows its leader.
CREATE TABLE waits (
    job TEXT NOT NULL,
    run BIGINT NOT NULL,
    upstream TEXT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL
);
CREATE INDEX waits_by_run ON waits (job, run);
CREATE INDEX waits_by_upstream ON waits (upstream, last_at, job, run);
-- The occurrences of an upstream that have had a run, and are not satisfied. Pruning runs leaves them alone.
CREATE TABLE unsatisfied_runs (
    job TEXT NOT NULL,
    nominal BIGINT NOT NULL,
    nanos BIGINT NOT NULL, -- what both times have beyond their milliseconds
    due_at BIGINT,         -- after any holiday move; never null, but see the indexes of `files`
    run BIGINT NOT NULL,
    fate TEXT NOT NULL,
    reason TEXT,
    PRIMARY KEY (job, nominal)
);
CREATE INDEX unsatisfied_runs_by_due ON unsatisfied_runs (job, due_at, nominal) WHERE due_at IS NOT NULL;
-- Those that have had none, by the times at which they fell due.
CREATE TABLE unsatisfied_spans (
    job TEXT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    fate TEXT NOT NULL,
    reason TEXT,
    PRIMARY KEY (job, last_at)
);

-- Each start of a worker. Its `id` is counted with those of `nodes`, and its slots in `places` name it.
CREATE TABLE workers (
    id BIGINT PRIMARY KEY,
    token TEXT NOT NULL,        -- the hash
    own_id TEXT NOT NULL,       -- what it calls itself
    registration TEXT NOT NULL,
    takes TEXT NOT NULL,        -- as its token's
    draining BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    contact_at BIGINT NOT NULL,
    last_number BIGINT NOT NULL DEFAULT 0,
    has_left BIGINT NOT NULL DEFAULT 0,
    UNIQUE (token, own_id)
);
-- The attempts that workers have been given, until their results come. One that is lost has no slot.
CREATE TABLE worker_claims (
    worker BIGINT NOT NULL,
    number BIGINT NOT NULL,
    job TEXT NOT NULL,
    run BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    step TEXT,
    item BIGINT NOT NULL,
    given_at BIGINT NOT NULL,
    began_at BIGINT,
    allowance BIGINT NOT NULL,  -- it is lost this long after its worker's last contact
    grows BIGINT NOT NULL,
    lost_at BIGINT,
    told BIGINT NOT NULL DEFAULT 0,
    log_bytes BIGINT NOT NULL,
    log_taken BIGINT NOT NULL DEFAULT 0,
    log_end BIGINT NOT NULL DEFAULT 0,
    checkpoint BIGINT NOT NULL DEFAULT 0,
    start TEXT NOT NULL,        -- what the worker was told, in case that answer is lost
    PRIMARY KEY (worker, number)
);

-- What handlers have saved for their next attempts, as JSON. `step` is empty for a run that is no workflow.
CREATE TABLE checkpoints (
    job TEXT NOT NULL,
    run BIGINT NOT NULL,
    step TEXT NOT NULL,
    item BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (job, run, step, item)
);

-- The steps, attempts and waiting retries of large workflows that are under way, as JSON.
CREATE TABLE run_parts (
    job TEXT NOT NULL,
    run BIGINT NOT NULL,
    part BIGINT NOT NULL,
    edition BIGINT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (job, run, part)
);
CREATE INDEX run_parts_by_edition ON run_parts (job, run, edition);

-- Whose definitions hold each name. The servers' jobs file is '', and its jobs have no rows.
CREATE TABLE owners (kind TEXT NOT NULL, name TEXT NOT NULL, owner TEXT NOT NULL, PRIMARY KEY (kind, name));
INSERT INTO owners SELECT 'pool', name, '' FROM pools;
INSERT INTO owners SELECT 'calendar', name, '' FROM calendars;
INSERT INTO owners SELECT 'notifier', name, '' FROM notifiers;

-- The kinds of action that a server leaves to others, as the bits of `jobs.runners`.
ALTER TABLE nodes ADD COLUMN lacks BIGINT NOT NULL DEFAULT 0;
