PRAGMA application_id = 0x5043414E; -- "PCAN"

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO settings VALUES ('identity', lower(hex(randomblob(6))));

CREATE TABLE models (id INTEGER PRIMARY KEY, source TEXT NOT NULL); -- the text of model.py

-- A node's life from one restart to the next. Here and below, seq and uptime (ms) never wrap.
CREATE TABLE boots (
    id INTEGER PRIMARY KEY,
    node TEXT NOT NULL,
    boot_id INTEGER NOT NULL, -- as its frames carry it
    model_id INTEGER NOT NULL, -- perhaps not in models yet
    first_seq INTEGER NOT NULL, -- of the oldest frame
    first_uptime INTEGER NOT NULL,
    seq INTEGER NOT NULL, -- of the newest frame
    uptime INTEGER NOT NULL,
    heard REAL NOT NULL, -- Unix time
    first_sample INTEGER NOT NULL,
    end_sample INTEGER NOT NULL, -- one past the last
    samples INTEGER NOT NULL, -- stored
    size INTEGER NOT NULL, -- bytes of data and alarm frames
    overruns INTEGER NOT NULL, -- these three are from the newest status frame
    dropped INTEGER NOT NULL,
    restart TEXT NOT NULL
);
CREATE INDEX boots_of_node ON boots (node);

CREATE TABLE frames (
    boot INTEGER NOT NULL REFERENCES boots,
    stream INTEGER NOT NULL, -- 0 data, 1 exact readings, 2 alarms
    uptime INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    checksum BLOB NOT NULL,
    frame BLOB NOT NULL, -- as the node sent it
    PRIMARY KEY (boot, stream, uptime, seq, checksum)
) WITHOUT ROWID;

-- For each hour of uptime, the earliest that the node can have started by the receiver's clock.
CREATE TABLE anchors (
    boot INTEGER NOT NULL REFERENCES boots,
    hour INTEGER NOT NULL,
    start REAL NOT NULL, -- Unix time of arrival minus uptime
    first INTEGER NOT NULL, -- the uptimes between which frames agreed with it
    last INTEGER NOT NULL,
    PRIMARY KEY (boot, hour)
) WITHOUT ROWID;

-- What the alarm frames say; worked out again when a model or an earlier frame arrives.
CREATE TABLE events (
    boot INTEGER NOT NULL REFERENCES boots,
    uptime INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    event TEXT NOT NULL,
    cause TEXT NOT NULL,
    channel TEXT,
    size REAL
);
CREATE INDEX events_of_boot ON events (boot, uptime);
