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
