    ALTER TABLE sessions ADD COLUMN named_by TEXT NOT NULL DEFAULT 'default';
    ALTER TABLE sessions ADD COLUMN plain_name TEXT NOT NULL DEFAULT '';
    ALTER TABLE sessions ADD COLUMN topic TEXT NOT NULL DEFAULT '';
    ALTER TABLE sessions ADD COLUMN native TEXT;
    ALTER TABLE sessions ADD COLUMN follows TEXT;
    ALTER TABLE sessions ADD COLUMN continued_at REAL;
    ALTER TABLE sessions ADD COLUMN forgotten INTEGER NOT NULL DEFAULT 0;
    -- The default names were the ID itself, or the folder and the ID's last four characters.
    UPDATE sessions SET named_by = 'person'
        WHERE name != id AND substr(name, -5) != '-' || substr(id, -4);
    -- Codex has no way to name a session but its shell, which must be able to rename it.
    UPDATE sessions SET named_by = 'shell' WHERE named_by = 'person' AND kind = 'codex';
