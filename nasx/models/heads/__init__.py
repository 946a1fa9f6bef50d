"""The heads. Each decodes to [batch, 4 + classes, boxes]: centre, size and scores."""
