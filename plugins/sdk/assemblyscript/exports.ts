// The functions that recod calls.

import { Batch, Plugin } from "./index";
import { Reply } from "./wire";

// recod holds the addresses of these, so they must be kept from the garbage collector.
const reply = new Reply();
let description = new ArrayBuffer(0);
let buffer = new ArrayBuffer(0);

export function recod_v1_describe(): usize {
  if (Plugin.description == "") throw new Error("register was not called with a description");
  description = String.UTF8.encode(Plugin.description, true);
  return changetype<usize>(description);
}

export function recod_v1_buffer(size: i32): usize {
  buffer = new ArrayBuffer(size);
  return changetype<usize>(buffer);
}

export function recod_v1_run(batch: usize): usize {
  return new Batch(batch, reply).answer();
}
