{
  global: PyInit__native; SimulatedPeer*;
  local: *;
};
