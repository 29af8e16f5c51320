-- A stretch for which the monitor ran and nobody set its computer's clock.
CREATE TABLE eras (
    id INTEGER PRIMARY KEY,
    began REAL NOT NULL, -- Unix time by that clock, right or wrong
    ended REAL NOT NULL,
    watched REAL NOT NULL, -- seconds that the monitor itself counted in it
    step REAL, -- by how much the clock was set to begin it; NULL if the monitor did not see that
    synchronised INTEGER, -- whether NTP ever vouched for it; NULL if the system does not say
    correction REAL NOT NULL DEFAULT 0, -- the seconds to add to its readings
    uncertain INTEGER NOT NULL DEFAULT 0
);

-- How many seconds one era's clock was ahead of another's, by a node that ran through both.
CREATE TABLE comparisons (
    earlier INTEGER NOT NULL REFERENCES eras,
    later INTEGER NOT NULL REFERENCES eras,
    ahead REAL NOT NULL,
    PRIMARY KEY (earlier, later)
) WITHOUT ROWID;

-- Version 1 knew no eras. With one for each boot, a correction reaches no further than its evidence.
INSERT INTO eras (id, began, ended, watched)
SELECT id, heard - (uptime - first_uptime) / 1000.0, heard, 0 FROM boots;

-- For each era and hour of uptime, the latest that the node can have started.
ALTER TABLE anchors RENAME TO old_anchors;
CREATE TABLE anchors (
    boot INTEGER NOT NULL REFERENCES boots,
    era INTEGER NOT NULL REFERENCES eras,
    hour INTEGER NOT NULL,
    start REAL NOT NULL, -- the least time of arrival minus uptime, by the era's clock
    first INTEGER NOT NULL, -- the uptimes between which frames agreed with it
    last INTEGER NOT NULL,
    prompt INTEGER NOT NULL, -- frames kept the node's pace, so `start` is more than a bound
    PRIMARY KEY (boot, era, hour)
) WITHOUT ROWID;
INSERT INTO anchors
SELECT boot, boot, hour, start, first, last, last - first >= 10000 OR EXISTS (
    SELECT 1 FROM old_anchors AS other
    WHERE other.boot = own.boot AND other.hour BETWEEN own.hour - 24 AND own.hour + 24
    AND abs(other.first - own.first) >= 10000
    AND abs(other.start - own.start) <= 1 + 200e-9 * abs(other.first - own.first)
) FROM old_anchors AS own;
DROP TABLE old_anchors;

ALTER TABLE frames ADD samples INTEGER NOT NULL DEFAULT 0;
UPDATE frames SET samples = samples_in(frame);

ALTER TABLE boots ADD ended INTEGER NOT NULL DEFAULT 0; -- another boot has taken over
ALTER TABLE boots ADD batch INTEGER NOT NULL DEFAULT 0; -- the most samples in a data frame
ALTER TABLE boots ADD opening BLOB NOT NULL DEFAULT x''; -- the checksum of the first data frame
ALTER TABLE boots ADD unconfirmed INTEGER NOT NULL DEFAULT 0; -- samples left to the broker's care
ALTER TABLE boots ADD deleted INTEGER NOT NULL DEFAULT 0; -- samples that --keep took
ALTER TABLE boots ADD kept_from INTEGER NOT NULL DEFAULT 0; -- the seq before which it took all
UPDATE boots SET ended = id < (SELECT max(id) FROM boots AS other WHERE other.node = boots.node);
UPDATE boots SET (batch, deleted, kept_from) = (
    SELECT coalesce(max(samples), 0), boots.samples - total(samples), coalesce(min(seq), end_sample)
    FROM frames WHERE boot = boots.id AND stream = 0
);
UPDATE boots SET opening = coalesce((
    SELECT checksum FROM frames WHERE boot = boots.id AND stream = 0 AND seq = first_sample
), x'');
UPDATE boots SET deleted = 0, kept_from = 0 WHERE kept_from <= first_sample;
UPDATE boots SET size = size * (samples - deleted) / samples, samples = samples - deleted
WHERE deleted;

-- A node's health follows from its frames and acknowledgements, taken in turn: by boot, by seq (for a
-- data frame, one past its last), and by rank (0 data, 1 alarms, 1 + its id for an acknowledgement).
-- The events after a node's newest checkpoint are worked out again, and so are version 1's.
CREATE TABLE checkpoints (
    node TEXT NOT NULL,
    boot INTEGER NOT NULL, -- these three are the last turn that it includes; all 0 for the start
    seq INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    uptime INTEGER NOT NULL, -- of the last data frame that it includes
    state BLOB NOT NULL, -- from Health.save
    UNIQUE (node, boot, seq, rank)
);

ALTER TABLE events ADD backdate INTEGER NOT NULL DEFAULT 0; -- samples since the change took place
ALTER TABLE events ADD note TEXT NOT NULL DEFAULT '';
ALTER TABLE events ADD turn_seq INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD turn_rank INTEGER NOT NULL DEFAULT 0;

-- The verdicts in force, as the user was last told them.
CREATE TABLE standing (
    node TEXT NOT NULL,
    event TEXT NOT NULL,
    cause TEXT NOT NULL,
    channel TEXT,
    size REAL,
    text TEXT NOT NULL
);
CREATE INDEX standing_of_node ON standing (node);

-- The user's word on a sensor. This table alone is also written beside a running monitor.
CREATE TABLE acks (
    id INTEGER PRIMARY KEY,
    node TEXT NOT NULL,
    boot INTEGER NOT NULL REFERENCES boots,
    seq INTEGER NOT NULL, -- where the node was by then, heard or not
    uptime INTEGER NOT NULL,
    channel TEXT NOT NULL,
    reason TEXT NOT NULL, -- seen, replaced or real
    note TEXT NOT NULL,
    token TEXT, -- names its topic; NULL if the node has it, or is not to get it
    request TEXT NOT NULL -- the message for the node
);
CREATE INDEX acks_of_boot ON acks (boot);

CREATE TABLE listeners (node TEXT PRIMARY KEY); -- the nodes whose link takes acknowledgements
