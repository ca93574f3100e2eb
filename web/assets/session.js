// Sends a visitor to sign in, without losing what they were doing.

import { saveDrafts } from "./drafts.js";
import { visitor } from "./page.js";

export const isSignedIn = () => visitor !== undefined;

export function signIn() {
  saveDrafts();
  location.assign(`/sign-in?next=${encodeURIComponent(location.pathname + location.search)}`);
}
