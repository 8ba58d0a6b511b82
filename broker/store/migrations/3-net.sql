    CREATE TABLE machines (
        id TEXT PRIMARY KEY,
        keys BLOB NOT NULL,         -- its public keys
        label TEXT NOT NULL,
        paired_as TEXT NOT NULL,    -- this machine's own ID at the time
        route TEXT NOT NULL,        -- relay, command or inbound
        command TEXT NOT NULL,      -- for that route: its words, its NAME=VALUE variables, its folder
        env TEXT NOT NULL,
        cwd TEXT NOT NULL,
        trusted INTEGER NOT NULL,
        removed INTEGER NOT NULL,
        present TEXT NOT NULL,      -- the sessions that were present there when it was last heard
        seen_at REAL,
        have BLOB NOT NULL,         -- the last of its items that was taken here
        base BLOB NOT NULL,         -- the last of ours that it has receipted
        handed BLOB NOT NULL,       -- the last of ours that a link has had
        lost_here INTEGER NOT NULL, -- messages that a restore undid and that could not be resent
        lost_there INTEGER NOT NULL
    );

    -- What is owed to each machine, in order, and below its `base` what was.
    CREATE TABLE outbox (
        machine TEXT NOT NULL,
        seq BLOB NOT NULL,
        message INTEGER,            -- the seq of a message, or else
        note BLOB,                  -- receipts, or a withdrawal
        PRIMARY KEY (machine, seq)
    ) WITHOUT ROWID;

    -- The states that mail to other machines has been seen in.
    CREATE TABLE observed (
        message INTEGER NOT NULL,
        state TEXT NOT NULL,
        at REAL NOT NULL,
        observer TEXT NOT NULL,
        machine TEXT NOT NULL,
        reason TEXT NOT NULL,       -- the code of a refusal
        PRIMARY KEY (message, state)
    ) WITHOUT ROWID;
    CREATE INDEX refused ON observed (machine) WHERE state = 'refused';
