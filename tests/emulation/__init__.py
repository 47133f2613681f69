"""Runs tests against a build of Tenon under an emulator; scripts/emulate starts here."""
