-- The extremes and sums of a boot's readings, from which long spans are drawn. They follow from the
-- frames, a chunk at a time and from the oldest on, so a late frame undoes all from its own chunk on.
CREATE TABLE envelopes (
    boot INTEGER NOT NULL REFERENCES boots,
    last INTEGER NOT NULL, -- the uptime of the chunk's last frame
    scale INTEGER NOT NULL, -- samples in a bin
    bins BLOB NOT NULL,
    PRIMARY KEY (boot, last, scale)
);
CREATE TRIGGER late_frame AFTER INSERT ON frames WHEN new.stream = 0
BEGIN
    DELETE FROM envelopes WHERE boot = new.boot AND last >= new.uptime;
END;

-- When a node was not heard. Times are by the computer's clock.
CREATE TABLE outages (
    node TEXT NOT NULL,
    since REAL NOT NULL,
    until REAL, -- NULL while it lasts
    watched INTEGER NOT NULL, -- 0 if the monitor itself was stopped or cut off as it began
    PRIMARY KEY (node, since)
) WITHOUT ROWID;

-- From the newest status frame of a node that has a battery pin:
ALTER TABLE boots ADD battery REAL; -- volts
ALTER TABLE boots ADD battery_low INTEGER NOT NULL DEFAULT 0;

-- A better model than the one that a node runs. `pcanode accept` writes here too.
CREATE TABLE offers (
    node TEXT PRIMARY KEY,
    replaces INTEGER NOT NULL,
    model_id INTEGER NOT NULL,
    reason TEXT NOT NULL,
    accepted INTEGER NOT NULL, -- it is to be installed
    source TEXT NOT NULL -- the text of model.py
);

-- The events of a node's models, which do not follow from its frames.
CREATE TABLE notes (
    boot INTEGER NOT NULL REFERENCES boots,
    seq INTEGER NOT NULL,
    uptime INTEGER NOT NULL,
    event TEXT NOT NULL, -- model, offer or refused
    text TEXT NOT NULL
);
CREATE INDEX notes_of_boot ON notes (boot);
