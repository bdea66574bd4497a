-- The labels that a server must have to start the job's attempts, as a sorted JSON list.
ALTER TABLE job_states ADD COLUMN labels TEXT NOT NULL DEFAULT '[]';
DROP INDEX job_states_ready;
CREATE INDEX job_states_ready ON job_states (pool, labels, priority DESC, ready_since) WHERE ready_since IS NOT NULL;

-- What a server can run, and its lease. The three times are the database's own, and null on SQLite.
ALTER TABLE nodes ADD COLUMN labels TEXT NOT NULL DEFAULT '[]';
ALTER TABLE nodes ADD COLUMN version TEXT NOT NULL DEFAULT '';
ALTER TABLE nodes ADD COLUMN draining BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN lease_until BIGINT;
ALTER TABLE nodes ADD COLUMN renewed_at BIGINT;
ALTER TABLE nodes ADD COLUMN listening_since BIGINT;

-- Set when an attempt is cancelled, for the server that runs it to find.
ALTER TABLE places ADD COLUMN stop_asked BIGINT NOT NULL DEFAULT 0;
-- Counts the job's finished records, so that a batch can number them.
ALTER TABLE job_states ADD COLUMN finished BIGINT NOT NULL DEFAULT 0;
UPDATE job_states SET finished = coalesce(
    (SELECT max(finish_order) FROM runs WHERE job = job_states.name AND finish_order IS NOT NULL), 0);

-- What each task of a workflow gave, as JSON. Without for_each, a step's one task is item 0.
CREATE TABLE outputs (
    job TEXT NOT NULL,
    run BIGINT NOT NULL,
    step TEXT NOT NULL,
    item BIGINT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (job, run, step, item)
);
-- The server that watches the job's files. Its claim ends with its row in `nodes`.
ALTER TABLE watchers ADD COLUMN node BIGINT;

-- The enabled jobs that have `nodes`, and whether it has been told that no server can take them.
CREATE TABLE job_labels (job TEXT PRIMARY KEY, labels TEXT NOT NULL, stranded BIGINT NOT NULL DEFAULT 0);
CREATE INDEX job_labels_by_labels ON job_labels (labels, stranded, job);

-- The contents that the jobs files, and each calendar's file, have had. The highest number is in force.
CREATE TABLE file_versions (file TEXT NOT NULL, digest TEXT NOT NULL, number BIGINT NOT NULL, PRIMARY KEY (file, digest));

-- The servers, by name, whose jobs file has an error.
CREATE TABLE refused_files (node TEXT PRIMARY KEY, since BIGINT NOT NULL);

-- The servers whose leases ran out, until one of the same name has joined.
CREATE TABLE lost_nodes (id BIGINT PRIMARY KEY, name TEXT NOT NULL, told BIGINT NOT NULL DEFAULT 0);

-- Ended attempts of a long workflow, as a JSON list. They go back into its record when it ends.
CREATE TABLE shelves (
    job TEXT NOT NULL,
    run BIGINT NOT NULL,
    shelf BIGINT NOT NULL,
    attempts TEXT NOT NULL,
    PRIMARY KEY (job, run, shelf)
);

-- The key of the advisory lock that each of the server's sessions holds, by which they are found. Null on SQLite.
ALTER TABLE nodes ADD COLUMN mark BIGINT;

-- The present definition's `nodes`. `labels` differs while a run with an earlier definition is next to start.
ALTER TABLE job_states ADD COLUMN defined_labels TEXT NOT NULL DEFAULT '[]';

-- A start reads only these definitions.
CREATE INDEX jobs_from_files ON jobs (name) WHERE origin = 'file';
CREATE INDEX jobs_at_reboot ON jobs (name) WHERE lower(spec) LIKE '%@reboot%';
