"""Dense networks, as OAS, Clarification, CDRP and the binned classifier work on them."""
