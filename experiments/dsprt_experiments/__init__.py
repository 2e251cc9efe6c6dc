"""The `dsprt` command, sweeps, reports, figures and teaching tools."""
