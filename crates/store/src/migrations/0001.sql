-- Times are milliseconds since 1970, in UTC.

CREATE TABLE tocsin_format (version BIGINT PRIMARY KEY);

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A removed job keeps its rows, so that its history stays and its run numbers go on.
CREATE TABLE jobs (
    name TEXT PRIMARY KEY,
    origin TEXT NOT NULL,
    spec TEXT NOT NULL,       -- as its author wrote it
    inherited TEXT NOT NULL,  -- what that took from its file
    definition TEXT NOT NULL  -- as the engine reads it
);

-- What a search looks through, in lower case. A removed job has no row.
CREATE TABLE job_words (job TEXT PRIMARY KEY, words TEXT NOT NULL);

CREATE TABLE job_tags (job TEXT NOT NULL, tag TEXT NOT NULL, PRIMARY KEY (job, tag));
CREATE INDEX job_tags_by_tag ON job_tags (tag, job);

-- The events that each job waits for. The first three columns are JSON, and `null` takes any.
CREATE TABLE job_events (
    kind TEXT NOT NULL,
    outcome TEXT NOT NULL,
    source TEXT NOT NULL,
    job TEXT NOT NULL,
    PRIMARY KEY (kind, outcome, source, job)
);
CREATE INDEX job_events_by_job ON job_events (job);

-- Apart from `jobs`, because these rows are rewritten at every step.
CREATE TABLE job_states (
    name TEXT PRIMARY KEY,
    revision BIGINT NOT NULL, -- counts definitions
    version BIGINT NOT NULL,  -- counts steps
    removed BIGINT NOT NULL,
    pool TEXT NOT NULL,       -- empty for none
    priority BIGINT NOT NULL,
    wake_at BIGINT,
    ready_since BIGINT,
    dealt_until BIGINT,       -- ahead of the clock, if that has been set back
    last_success BIGINT,      -- this and `failures` repeat `state`, for metrics
    failures BIGINT NOT NULL DEFAULT 0,
    pruned_until BIGINT,      -- the newest nominal time whose record was pruned
    next_run BIGINT,
    paused_by TEXT,
    failed_at BIGINT,         -- null unless a run has failed since the last success
    failed_run BIGINT,
    state TEXT NOT NULL
);
CREATE INDEX job_states_next ON job_states (next_run) WHERE next_run IS NOT NULL;
CREATE INDEX job_states_dealt ON job_states (dealt_until) WHERE dealt_until IS NOT NULL;
CREATE INDEX job_states_paused ON job_states (paused_by, name) WHERE paused_by IS NOT NULL;
CREATE INDEX job_states_failing ON job_states (failed_at, name) WHERE failed_at IS NOT NULL;
CREATE INDEX job_states_due ON job_states (wake_at, priority DESC) WHERE wake_at IS NOT NULL;
CREATE INDEX job_states_ready ON job_states (pool, priority DESC, ready_since) WHERE ready_since IS NOT NULL;

CREATE TABLE runs (
    job TEXT NOT NULL,
    number BIGINT NOT NULL,
    scheduled_at BIGINT NOT NULL,
    state TEXT NOT NULL,
    lane BIGINT,              -- null once finished
    plan TEXT,                -- null once finished
    finish_order BIGINT,      -- counts the job's finished records
    changed_at BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (job, number)
);
CREATE INDEX runs_by_job ON runs (job, scheduled_at, number);
CREATE INDEX runs_by_time ON runs (scheduled_at, job, number);
CREATE INDEX runs_by_state ON runs (state, scheduled_at, job, number) WHERE state <> 'succeeded';
CREATE INDEX runs_queued ON runs (scheduled_at) WHERE state = 'queued' AND lane < 3; -- all but backfills
CREATE INDEX runs_unfinished ON runs (job, lane, scheduled_at, number) WHERE lane IS NOT NULL;
CREATE INDEX runs_finished ON runs (job, finish_order) WHERE finish_order IS NOT NULL;

CREATE TABLE tokens (name TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, role TEXT NOT NULL, created_at BIGINT NOT NULL, job TEXT);

-- Sign-ins. `token` is a hash that is keyed by the session where the token was chosen by a person.
CREATE TABLE sessions (hash TEXT PRIMARY KEY, token TEXT NOT NULL, expires_at BIGINT NOT NULL);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);

-- Idempotency keys. Pruning runs leaves them alone.
CREATE TABLE receipts (
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    answer TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (scope, name)
);
CREATE INDEX receipts_by_age ON receipts (created_at);

-- The jobs that have `watch`.
CREATE TABLE watchers (job TEXT PRIMARY KEY);

-- The files that have been announced and are still there. Pruning runs leaves them alone.
CREATE TABLE seen_files (
    job TEXT NOT NULL,
    path BYTEA NOT NULL,
    size BIGINT NOT NULL,
    modified BIGINT NOT NULL, -- in nanoseconds
    device BIGINT NOT NULL,
    folder BIGINT NOT NULL,   -- its inode
    PRIMARY KEY (job, path)
);

CREATE TABLE pools (name TEXT PRIMARY KEY, size BIGINT NOT NULL);

-- One row for each start of a server. An attempt whose node has no row is lost.
CREATE TABLE nodes (id BIGINT PRIMARY KEY, name TEXT NOT NULL, started_at BIGINT NOT NULL);

-- The attempts that are running, each holding a place on a node and perhaps in a pool.
CREATE TABLE places (
    job TEXT NOT NULL,
    run BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    node BIGINT NOT NULL,
    pool TEXT NOT NULL,
    PRIMARY KEY (job, run, attempt)
);
CREATE INDEX places_by_pool ON places (pool) WHERE pool <> '';

-- Attempts' output, a stretch in each row.
CREATE TABLE logs (
    job TEXT NOT NULL,
    run BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    end_offset BIGINT NOT NULL, -- counts all the output up to this row's end, kept or not
    bytes BYTEA NOT NULL,
    PRIMARY KEY (job, run, attempt, end_offset)
);

CREATE TABLE calendars (name TEXT PRIMARY KEY, days TEXT NOT NULL);

CREATE TABLE notifiers (
    name TEXT PRIMARY KEY,
    definition TEXT NOT NULL,
    is_default BIGINT NOT NULL,
    queued BIGINT NOT NULL DEFAULT 0,      -- counts its alerts
    claims BIGINT NOT NULL DEFAULT 0,      -- counts its tries, and so names the present one
    ready_at BIGINT NOT NULL DEFAULT 0,    -- the end of its pause after a try
    leased_until BIGINT NOT NULL DEFAULT 0 -- a server is delivering
);

-- One row for each alert and notifier: the queue, and its history.
CREATE TABLE alerts (
    number BIGINT PRIMARY KEY,
    notifier TEXT NOT NULL,
    place BIGINT NOT NULL, -- among the notifier's alerts
    state TEXT NOT NULL,
    tries BIGINT NOT NULL,
    tried_at BIGINT,
    error TEXT,
    alert TEXT NOT NULL,
    UNIQUE (notifier, place)
);
CREATE INDEX alerts_pending ON alerts (notifier, place) WHERE state = 'pending';

-- Flood control, for each job or other subject and each kind of trouble.
CREATE TABLE flood_gates (
    job TEXT NOT NULL, -- empty for none
    trouble TEXT NOT NULL,
    release_at BIGINT,
    gate TEXT NOT NULL,
    PRIMARY KEY (job, trouble)
);
CREATE INDEX flood_gates_due ON flood_gates (release_at) WHERE release_at IS NOT NULL;
