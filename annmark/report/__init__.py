"""Tables, plots and exports. These read results and never write into them."""
