"""From the selected candidate to what a fitted model holds, predicts and saves."""
