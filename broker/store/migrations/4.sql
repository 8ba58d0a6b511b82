-- How far each thing that needs a person has reached them: told, seen or dismissed.
CREATE TABLE todo_marks (item TEXT PRIMARY KEY, mark TEXT NOT NULL) WITHOUT ROWID;

-- One row, by which a restore knows the backups of this very store. An earlier store and its
-- backups come to the same ID, since it is that of their first message.
CREATE TABLE origin (id TEXT NOT NULL);
INSERT INTO origin VALUES (coalesce(
    (SELECT id FROM messages WHERE seq = 1), (SELECT id FROM pruned WHERE seq = 1), hex(randomblob(8))
));

-- After a restore: that machine's mail up to this number may have been read here before.
ALTER TABLE machines ADD COLUMN repeats_through BLOB NOT NULL DEFAULT x'';

-- Unanswered asks from other machines, and when their askers stop waiting.
CREATE TABLE remote_asks (seq INTEGER PRIMARY KEY, until REAL NOT NULL);

-- One for each card that started workers. broker/workers/charters.py explains the columns.
CREATE TABLE charters (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    approved_at REAL NOT NULL,
    tokens INTEGER NOT NULL,
    cost_usd REAL NOT NULL,
    max_tokens INTEGER,
    max_cost REAL,
    failures INTEGER NOT NULL,
    halt TEXT,
    halted_at REAL,
    runner TEXT,                -- PID:START; its launcher's, until it is attached
    attached INTEGER NOT NULL,
    more BLOB NOT NULL          -- msgpack: its terms, its card, and the hosts that it waits for
) WITHOUT ROWID;
ALTER TABLE workers ADD COLUMN charter TEXT;
CREATE INDEX by_charter ON workers (charter);

-- A runner of an earlier comms cannot go on.
DROP TABLE runners;
DROP INDEX by_runner;
UPDATE pins SET runner = NULL, text = '', failure = 'comms was upgraded.' WHERE runner IS NOT NULL;
ALTER TABLE pins RENAME COLUMN runner TO charter;
CREATE INDEX pins_by_charter ON pins (charter);

-- The step that a process is performing in a worker's worktree.
CREATE TABLE errands (worker TEXT PRIMARY KEY, errand BLOB NOT NULL) WITHOUT ROWID;
-- Each worktree has a small number, for ports. Its holder is a worker, or a landing's errand.
CREATE TABLE numbers (number INTEGER PRIMARY KEY, holder TEXT NOT NULL UNIQUE);

ALTER TABLE tasks ADD COLUMN stage TEXT;
ALTER TABLE tasks ADD COLUMN round INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN charter TEXT;
ALTER TABLE tasks ADD COLUMN unmerged INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN moved_at REAL NOT NULL DEFAULT 0;  -- updated_at, comments aside
UPDATE tasks SET moved_at = updated_at, unmerged = 't-' || id IN (
    SELECT unmerged FROM pins WHERE unmerged IS NOT NULL
);
ALTER TABLE pins DROP COLUMN unmerged;
CREATE INDEX by_state ON tasks (state);
CREATE INDEX by_stage ON tasks (charter, stage);

-- `tasks.depends_on` again, to be looked up from either end.
CREATE TABLE dependencies (
    task INTEGER NOT NULL,
    needed INTEGER NOT NULL,
    PRIMARY KEY (task, needed)
) WITHOUT ROWID;
CREATE INDEX by_needed ON dependencies (needed);
INSERT INTO dependencies SELECT tasks.id, CAST(substr(needed.value, 3) AS INTEGER)
    FROM tasks, json_each(nullif(tasks.depends_on, '')) AS needed;

-- One run can now have several attempts, since a person or a hook can add a commit to its work.
ALTER TABLE attempts RENAME TO earlier_attempts;
DROP INDEX by_run;
CREATE TABLE attempts (
    seq INTEGER PRIMARY KEY,
    task INTEGER NOT NULL,
    run INTEGER NOT NULL,       -- its seq in workers
    review INTEGER NOT NULL,
    more BLOB                   -- msgpack: its commit, check, verdict and landing
);
CREATE INDEX attempts_by_task ON attempts (task);
CREATE INDEX by_run ON attempts (run);
-- Follow-ups to a task that had been sent back were not counted. They are its attempts too.
INSERT INTO attempts (task, run, review) SELECT task, run, review FROM (
    SELECT task, run, review FROM earlier_attempts
    UNION ALL
    SELECT last.task, later.seq, 0
    FROM (SELECT task, max(run) AS run FROM earlier_attempts WHERE NOT review GROUP BY task) AS last
    JOIN tasks ON tasks.id = last.task AND tasks.state NOT IN ('accepted', 'cancelled')
    JOIN workers AS work ON work.seq = last.run
    JOIN workers AS later ON later.id = work.id AND later.seq > work.seq
    WHERE NOT EXISTS (
        SELECT 1 FROM earlier_attempts AS other JOIN workers ON workers.seq = other.run
        WHERE workers.id = work.id AND other.run > work.seq AND other.run <= later.seq
    )
) ORDER BY run;
DROP TABLE earlier_attempts;
UPDATE tasks SET stage = iif(state = 'review', 'ready', 'work')
    WHERE state IN ('claimed', 'review') AND assignee IN (
        SELECT workers.id FROM attempts JOIN workers ON workers.seq = run WHERE task = tasks.id
    );

-- How each task stood when each reader was last shown it. All persons are one reader, ''.
CREATE TABLE shown (
    task INTEGER NOT NULL,
    reader TEXT NOT NULL,
    commit_id TEXT,
    revision INTEGER NOT NULL,
    PRIMARY KEY (task, reader)
) WITHOUT ROWID;
