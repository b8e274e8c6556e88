"""DualG-MRAG: the macro and micro graphs around a query, their named features, and checkpoints."""
