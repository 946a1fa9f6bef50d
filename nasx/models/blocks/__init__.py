"""The blocks that backbones, necks and heads are made of."""
