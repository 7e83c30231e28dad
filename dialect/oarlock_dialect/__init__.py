"""The `oar` dialect: its types and its ops. The IRDL definition is generated from them."""
