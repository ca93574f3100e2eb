"""Runs one task of sdks.rs with the SDK wechatpayv3. The task comes as JSON on stdin, and the result goes to stdout."""

import hashlib
import json
import os
import re
import sys
from unittest import mock

from wechatpayv3 import WeChatPay, WeChatPayType
from wechatpayv3.utils import build_authorization, load_private_key

REQUEST = json.load(sys.stdin)
SETTINGS = REQUEST["settings"]
MODES = {"direct": None, "partner": SETTINGS["shop"]}
PRICE = 10_000

# The SDK must reach only the stand-in.
assert SETTINGS["url"].startswith("http://127.0.0.1:")
os.environ["no_proxy"] = "*"


def client(shop=None, key="merchant_key"):
    # With a public key, the SDK makes no call of its own to fetch certificates.
    sdk = WeChatPay(
        WeChatPayType.NATIVE,
        SETTINGS["mchid"],
        SETTINGS[key],
        SETTINGS["serial"],
        SETTINGS["appid"],
        SETTINGS["api_v3_key"],
        notify_url="https://plaza.example/notify",
        partner_mode=shop is not None,
        timeout=30,
        public_key=SETTINGS["provider_public"],
        public_key_id=SETTINGS["key_id"],
    )
    sdk._core._gate_way = SETTINGS["url"]
    return sdk


def body(answer):
    return json.loads(answer[1])


def fields(authorization):
    scheme, listed = authorization.split(" ")
    return {"scheme": scheme, **dict(re.findall(r'(\w+)="([^"]*)"', listed))}


def signatures(groups):
    key = load_private_key(SETTINGS["merchant_key"])

    def is_reproduced(request):
        sent = fields(request["authorization"])
        with mock.patch("time.time", return_value=int(sent["timestamp"])):
            signer = (SETTINGS["mchid"], SETTINGS["serial"], key)
            made = build_authorization(
                request["target"], request["method"], *signer, request["body"], sent["nonce_str"]
            )
        return fields(made) == sent

    sdk = client()
    return [
        [*map(is_reproduced, group["requests"]), sdk.sign(group["bridge"]) == group["pay_sign"]] for group in groups
    ]


def decrypt(sealed):
    return client().decrypt(sealed)


def read_callbacks(callbacks):
    sdk = client()
    return [(sdk.callback(callback["headers"], callback["body"]) or {}).get("resource") for callback in callbacks]


def open_trades(_):
    results = {}
    for mode, shop in MODES.items():
        sdk = client(shop)
        methods = {
            "native": {"pay_type": WeChatPayType.NATIVE, "settle_info": {"profit_sharing": shop is not None}},
            "h5": {
                "pay_type": WeChatPayType.H5,
                "scene_info": {"payer_client_ip": "203.0.113.7", "h5_info": {"type": "Wap"}},
            },
            "jsapi": {"pay_type": WeChatPayType.JSAPI, "payer": {"sp_openid" if shop else "openid": "oAnn"}},
        }
        seen = results[mode] = []
        for name, more in methods.items():
            seen.extend(body(sdk.pay("双人套餐", f"{mode}-{name}", {"total": PRICE}, sub_mchid=shop, **more)))
        seen.append(body(sdk.query(out_trade_no=f"{mode}-h5", sub_mchid=shop))["trade_state"])
        sdk.close(f"{mode}-h5", sub_mchid=shop)
        seen.append(body(sdk.query(out_trade_no=f"{mode}-h5", sub_mchid=shop))["trade_state"])
    results["wrong_key"] = body(client(key="provider_key").query(out_trade_no="direct-h5"))["code"]
    return results


def share(transaction):
    shop = {"sub_mchid": SETTINGS["shop"]}
    site = SETTINGS["mchid"]
    sdk = client(SETTINGS["shop"])
    receivers = [{"type": "MERCHANT_ID", "account": site, "amount": 1000, "description": "服务费"}]
    seen = [body(sdk.profitsharing_order(transaction, "split-1", receivers, False, **shop))["code"]]
    sdk.profitsharing_add_receiver("MERCHANT_ID", site, "SERVICE_PROVIDER", name=SETTINGS["name"], **shop)
    seen.append(body(sdk.profitsharing_order(transaction, "split-1", receivers, False, **shop))["state"])
    seen.append(body(sdk.profitsharing_order_query(transaction, "split-1", **shop))["receivers"][0]["result"])
    seen.append(body(sdk.profitsharing_unfreeze(transaction, "split-2", "解冻", **shop))["state"])
    seen.append(body(sdk.profitsharing_return("return-1", site, 300, "退还", out_order_no="split-1", **shop))["result"])
    seen.append(body(sdk.profitsharing_return_query("split-1", "return-1", **shop))["result"])
    return seen


def bill(day):
    sdk = client()
    offered = body(sdk.trade_bill(day))
    assert offered["download_url"].startswith(SETTINGS["url"] + "/")
    _, file = sdk.download_bill(offered["download_url"])
    assert hashlib.sha1(file).hexdigest() == offered["hash_value"]
    header, *lines = file.decode("utf-8-sig").splitlines()[:-2]
    rows = [dict(zip(header.split(","), line[1:].split(",`"))) for line in lines]
    return [[row["商户订单号"], row["订单金额"], row["手续费"]] for row in rows]


def believes_wrong_signature():
    try:
        client().query(out_trade_no="direct-h5")
    except Exception as error:
        return "verify the signature" not in str(error)
    return True


def settle(day):
    results = {"bill": bill(day), "believes_wrong_signature": believes_wrong_signature()}
    for mode, shop in MODES.items():
        sdk = client(shop)
        trade = body(sdk.query(out_trade_no=f"{mode}-native", sub_mchid=shop))
        amount = {"refund": 100, "total": PRICE, "currency": "CNY"}
        refund = body(sdk.refund(f"{mode}-refund", amount, out_trade_no=f"{mode}-native", sub_mchid=shop))
        asked = body(sdk.query_refund(f"{mode}-refund", sub_mchid=shop))
        results[mode] = [trade["trade_state"], refund["status"], asked["amount"]["refund"]]
        if shop:
            results["sharing"] = share(trade["transaction_id"])
    return results


TASKS = {
    "signatures": signatures,
    "decrypt": decrypt,
    "read_callbacks": read_callbacks,
    "open": open_trades,
    "settle": settle,
}
json.dump(TASKS[REQUEST["task"]](REQUEST["given"]), sys.stdout)
