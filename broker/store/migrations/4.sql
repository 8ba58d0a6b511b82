-- How far each thing that needs a person has reached them: told, seen or dismissed.
CREATE TABLE todo_marks (item TEXT PRIMARY KEY, mark TEXT NOT NULL) WITHOUT ROWID;
