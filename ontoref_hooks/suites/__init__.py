"""Test suites, in no language: which tests a change reaches, in what order they run, and for how long."""
