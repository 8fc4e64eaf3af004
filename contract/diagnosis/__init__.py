"""Diagnosis: from a failed trial's trace and checks to the cause of the failure, without a judge."""
