"""The experiments of Strathmann's thesis. Run one as `python -m bench.thesis.NAME [--quick]`."""
