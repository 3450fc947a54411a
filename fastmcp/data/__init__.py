"""From what users hold to arrays: frames, layouts of groups, data sets, resampling designs and losses."""
