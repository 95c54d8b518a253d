"""From a table to a label: training, `Classifier`, explanations, reports and the export."""
