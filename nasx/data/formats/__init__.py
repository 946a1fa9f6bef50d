"""One parser for each format of labels. Each gives a `RawDataset`, and checks nothing."""
