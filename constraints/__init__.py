"""The blueprint language: banks, rules, their compiled form, and the audit."""
