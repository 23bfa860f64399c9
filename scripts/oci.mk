# cordon-oci
