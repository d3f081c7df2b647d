"""From a design and its draws to intervals and p-values, whatever the measure."""
