-- A store in format 1. Every later version must open it: never edit this file.
PRAGMA application_id = 1112688974;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
CREATE TABLE jobs (seq INTEGER PRIMARY KEY, jid TEXT NOT NULL UNIQUE, stored INTEGER NOT NULL,
  publisher TEXT NOT NULL, minions BLOB NOT NULL, load BLOB NOT NULL) STRICT;
CREATE INDEX jobs_by_stored ON jobs (stored);
CREATE TABLE returns (jid TEXT NOT NULL, minion TEXT NOT NULL, stored INTEGER NOT NULL,
  load BLOB NOT NULL, UNIQUE (jid, minion)) STRICT;
CREATE TABLE data (bank TEXT NOT NULL, minion TEXT NOT NULL, updated INTEGER NOT NULL,
  value BLOB NOT NULL, UNIQUE (bank, minion)) STRICT;
CREATE TABLE tokens (hash TEXT NOT NULL UNIQUE, expires INTEGER NOT NULL, value BLOB NOT NULL) STRICT;
CREATE INDEX tokens_by_expires ON tokens (expires);
INSERT INTO jobs VALUES (1, '20250102120000000005', 1735819200000005, 'peer', x'91a161', x'81a366756ea178');
INSERT INTO returns VALUES ('20250102120000000005', 'a', 1735819200000005, x'81a672657475726ec3');
INSERT INTO data VALUES ('grains', 'a', 1735819200000005, x'01');
INSERT INTO tokens VALUES ('hash', 32503680000000000, x'02');
