"""The pretrained networks and their back ends, behind the two interfaces in `interfaces`."""
