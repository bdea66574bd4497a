-- The labels that a server must have to start the job's attempts, as a sorted JSON list.
ALTER TABLE job_states ADD COLUMN labels TEXT NOT NULL DEFAULT '[]';
DROP INDEX job_states_ready;
CREATE INDEX job_states_ready ON job_states (pool, labels, priority DESC, ready_since) WHERE ready_since IS NOT NULL;
