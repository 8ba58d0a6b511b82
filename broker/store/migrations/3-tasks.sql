    ALTER TABLE tasks ADD COLUMN project TEXT;  -- its repository; NULL shows throughout its scope
    ALTER TABLE tasks ADD COLUMN verdict TEXT;  -- the latest on its present work

    -- Earlier reviews are told as new ones are: a new worker, whose plan could not write (in
    -- msgpack, "write": true is absent), ran while a completed attempt had not been sent back.
    ALTER TABLE attempts ADD COLUMN review INTEGER NOT NULL DEFAULT 0;
    UPDATE attempts SET review = 1 WHERE EXISTS (
        SELECT 1 FROM workers AS this, attempts AS earlier
        JOIN workers AS work ON work.seq = earlier.run
        WHERE this.seq = attempts.run AND earlier.task = attempts.task AND earlier.run < attempts.run
        AND work.outcome = 'completed' AND instr(this.more, x'a57772697465c3') = 0
        AND this.generation = 1
        AND NOT EXISTS (
            SELECT 1 FROM task_changes WHERE task = attempts.task AND action = 'release'
            AND at BETWEEN work.ended_at AND this.queued_at
        )
    );
    CREATE INDEX by_run ON attempts (run);

    -- One for each approved `task run --ready`, while its process lives.
    CREATE TABLE runners (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL,
        human INTEGER NOT NULL,
        terms TEXT NOT NULL,        -- stands for the worker that its card showed
        process TEXT NOT NULL,      -- PID:START; the launcher's, until it is attached
        attached INTEGER NOT NULL
    ) WITHOUT ROWID;

    CREATE TABLE pins (
        task INTEGER PRIMARY KEY,
        runner TEXT,                -- NULL once it will not start
        text TEXT NOT NULL,         -- as the card showed it
        unmerged TEXT,              -- the dependency whose merge it waits for
        failure TEXT,               -- why it will not start
        reporter TEXT               -- the session whose words those are, unless the broker's
    );
    CREATE INDEX by_runner ON pins (runner);
