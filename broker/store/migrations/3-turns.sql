    -- How often its reader has stopped without answering this ask: 1 reminded, 2 unanswered.
    ALTER TABLE messages ADD COLUMN stops INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX waiting_quietly ON messages (recipient, state) WHERE quiet AND ended_at IS NULL;

    -- The latest turn of each session whose host reports them.
    CREATE TABLE turns (
        session TEXT PRIMARY KEY,
        running INTEGER NOT NULL,
        ended INTEGER NOT NULL,
        began_after INTEGER NOT NULL,
        stop_key TEXT NOT NULL,
        reminded TEXT NOT NULL
    ) WITHOUT ROWID;
