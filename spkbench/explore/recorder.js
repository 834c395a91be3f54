// The browser's half of `Recorder` in voices.py. Audio goes to the kernel as messages, which no notebook stores.

const PART_BYTES = 1 << 20; // Jupyter's server refuses a message of ten times this
// The browser's own cleaning would change the spectrum that the chapter is about.
const UNTOUCHED = { channelCount: 1, echoCancellation: false, noiseSuppression: false, autoGainControl: false };

function render({ model, el }) {
  el.classList.add("spk-recorder");
  el.innerHTML = `<label>Who is speaking? <input type="text" size="14" placeholder="Name"></label>
    <button class="jupyter-button">Record</button> <button class="jupyter-button">Upload files</button>
    <button class="jupyter-button">Forget all</button> <input type="file" multiple hidden>
    <p role="status" class="tex2jax_ignore mathjax_ignore">Record for 20 seconds or so, or upload audio files.</p>`;
  const [person, files] = el.querySelectorAll("input"), [record, upload, forget] = el.querySelectorAll("button");
  const status = el.querySelector("p");
  let recorder, said = [];

  function say(text, failed = false) {
    status.textContent = text;
    status.dataset.failed = failed;
  }

  async function send(blob, name, who) {
    if (blob.size > model.get("most_bytes"))
      return heard({ text: `${name} is over ${model.get("most_bytes") / 1e6} MB. Cut a minute from it.`, failed: true });
    if (!said.length) say("Waiting for the kernel.");
    const bytes = await blob.arrayBuffer();
    for (let start = 0; start < bytes.byteLength; start += PART_BYTES)
      model.send({ kind: "part", start }, undefined, [bytes.slice(start, start + PART_BYTES)]);
    model.send({ kind: "end", name, person: who });
  }

  function heard(answer) {
    said.push(answer);
    say(said.map(({ text }) => text).join(" "), said.some(({ failed }) => failed));
  }

  async function start() {
    const stream = await navigator.mediaDevices.getUserMedia({ audio: UNTOUCHED });
    const parts = [], begun = Date.now(), most = model.get("most_seconds");
    recorder = new MediaRecorder(stream, { audioBitsPerSecond: 128000 });
    recorder.ondataavailable = ({ data }) => {
      parts.push(data);
      const seconds = Math.floor((Date.now() - begun) / 1000);
      say(`Recording: ${seconds} s of at most ${most}.`);
      if (seconds >= most) recorder?.stop();
    };
    recorder.onstop = () => {
      for (const track of stream.getTracks()) track.stop();
      [recorder, said, record.textContent] = [undefined, [], "Record"];
      send(new Blob(parts), "The recording", person.value.trim() || "Me");
    };
    recorder.start(500);
    record.textContent = "Stop";
  }

  record.onclick = async () => {
    if (recorder) return recorder.stop();
    record.disabled = true;
    await start().catch((error) =>
      say(`The microphone cannot be used (${error.message}). Allow it for this page, which must be on localhost or https, or upload a file.`, true));
    record.disabled = false;
  };
  upload.onclick = () => files.click();
  files.onchange = async () => {
    said = [];
    for (const file of [...files.files]) await send(file, file.name, person.value.trim());
    files.value = "";
  };
  forget.onclick = () => {
    said = [];
    say("Waiting for the kernel.");
    model.send({ kind: "forget" });
  };
  model.on("msg:custom", heard);
  return () => recorder?.stop();
}

export default { render };
