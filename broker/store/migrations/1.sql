    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        kind TEXT NOT NULL,
        cwd TEXT NOT NULL,
        scope TEXT NOT NULL,
        command TEXT NOT NULL,  -- what a serve peer runs, as a list of words
        agent INTEGER NOT NULL,
        terminal TEXT,          -- these three are processes, as PID:START
        shell TEXT,
        listener TEXT,
        paused INTEGER NOT NULL,
        batches INTEGER NOT NULL,
        seen_at REAL NOT NULL
    ) WITHOUT ROWID;

    -- One row for each side of a contact.
    CREATE TABLE contacts (
        session TEXT NOT NULL,
        peer TEXT NOT NULL,
        stance TEXT NOT NULL,
        grant_id TEXT,
        PRIMARY KEY (session, peer)
    ) WITHOUT ROWID;

    CREATE TABLE grants (id TEXT PRIMARY KEY, folder TEXT, scope TEXT, expires_at REAL NOT NULL);

    CREATE TABLE requests (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL,
        peer TEXT NOT NULL,
        subject TEXT NOT NULL,
        preview TEXT NOT NULL,
        created_at REAL NOT NULL
    );

    -- A person's No to an agent, which stands until that person's next input.
    CREATE TABLE refusals (
        session TEXT NOT NULL,
        peer TEXT NOT NULL,
        PRIMARY KEY (session, peer)
    ) WITHOUT ROWID;

    CREATE TABLE messages (
        seq INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        exchange INTEGER NOT NULL,  -- the seq of its first message
        sender TEXT NOT NULL,
        recipient TEXT NOT NULL,
        addressed TEXT NOT NULL,    -- the name, ID or handle as the sender gave it
        handle TEXT NOT NULL,
        reply_to TEXT,
        corrects TEXT,
        context_lost INTEGER NOT NULL,
        automatic INTEGER NOT NULL,
        ask INTEGER NOT NULL,
        size INTEGER NOT NULL,
        state TEXT NOT NULL,
        offers INTEGER NOT NULL,
        taken_by TEXT,
        stored_at REAL NOT NULL,
        held_at REAL,
        offered_at REAL,
        ended_at REAL,              -- when it was admitted or cancelled
        subject TEXT NOT NULL,
        refs TEXT NOT NULL,
        text TEXT NOT NULL          -- last, so that reading the rest never walks a long text
    );
    CREATE INDEX waiting ON messages (recipient, state, seq) WHERE ended_at IS NULL;
    CREATE INDEX by_exchange ON messages (exchange);

    -- What a pruned message leaves, so that its handle and its ID keep their meaning.
    CREATE TABLE pruned (
        seq INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        exchange INTEGER NOT NULL,
        sender TEXT NOT NULL,
        recipient TEXT NOT NULL,
        handle TEXT NOT NULL,
        subject TEXT NOT NULL,
        state TEXT NOT NULL
    );

    -- Asks that wait, so that their replies stay reserved across a restart.
    CREATE TABLE asks (
        seq INTEGER PRIMARY KEY,
        asker TEXT,
        timeout REAL NOT NULL
    );

    -- Asks that were refused before anything was stored.
    CREATE TABLE rejections (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL,
        code TEXT NOT NULL,
        at REAL NOT NULL
    ) WITHOUT ROWID;

    -- The rest is derived from messages, up to `indexed.seq`, off the send path.
    CREATE TABLE indexed (seq INTEGER NOT NULL);
    INSERT INTO indexed VALUES (0);
    CREATE TABLE exchanges (
        id INTEGER PRIMARY KEY,
        a TEXT NOT NULL,
        b TEXT NOT NULL,
        latest INTEGER NOT NULL,
        count INTEGER NOT NULL
    );
    CREATE INDEX by_latest ON exchanges (latest);
    CREATE INDEX by_a ON exchanges (a, latest);
    CREATE INDEX by_b ON exchanges (b, latest);
    CREATE VIRTUAL TABLE search USING fts5 (
        subject, refs, text, content = messages, content_rowid = seq, columnsize = 0
    );
