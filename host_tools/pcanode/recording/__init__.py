"""Records a log for `fit`, from a board on a cable or from a running node."""
