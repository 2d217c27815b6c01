"""What OAS, Clarification and CDRP share."""
